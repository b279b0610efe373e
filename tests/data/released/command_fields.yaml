check: hits:array hits[]:object
check hits[]: block:string dismissed:boolean evidence:array evidence[]:object logged_verdict:string message:string
  rule:string session:string severity:string summary:string time:string tool:string verdict:string
check hits[] evidence[]: block:string seconds_before:number session:string step:integer summary:string
  time:string tool:string
search: next:integer|null results:array results[]:object
search results[]: block:string outcome:null|string session:string snippet:string state:string time:string
  title:string tool:null|string type:string
show: sessions:array sessions[]:object
show sessions[]: agent:string block_count:integer blocks:array blocks[]:object branch:null|string call_count:integer
  context_tokens:integer|null context_window:integer|null cwd:null|string failure_count:integer forked_from:null|string
  id:string kept:null missing:boolean model:null|string native_id:string notes:array notes[]:string parent:null|string
  parent_block:null|string path:string problem_count:integer problems:array problems[]:object rewrite:null
  started:null|string status:string status_reason:string status_since:null|string title:string tokens:object
  unknown_records:object updated:null|string waiting_bytes:integer
show sessions[] blocks[]: args:object call_id:string cwd:string diffs:array diffs[]:object effects:array
  effects[]:object exit_code:integer gap:object id:string images:integer inner:integer kind:string label:string
  level:string logged_rule:string order:integer outcome:string output:string output_file:string output_omitted:integer
  parent:null|string plan:array plan[]:object questions:array questions[]:object seconds:number state:string
  target:string text:string time:null|string tool:string type:string verdict:string
show sessions[] blocks[] diffs[]: added:integer omitted_lines:integer path:string removed:integer text:string
show sessions[] blocks[] effects[]: kind:string target:string
show sessions[] blocks[] gap: blocks:integer end:string first_block:string start:string tokens_after:integer
  tokens_before:integer
show sessions[] blocks[] plan[]: status:string text:string
show sessions[] blocks[] questions[]: answer:string options:array options[]:string text:string
show sessions[] problems[]: line:integer message:string
show sessions[] tokens: cache_read:integer cache_write:integer input:integer output:integer
show sessions[] unknown_records: new-kind:integer
values of agent: claude codex gemini ouroboros policyshield
values of kind: agent fetch network other read remember run search shell test upload write
values of level: error info warning
values of logged_verdict: allow
values of outcome: denied error ok unfinished
values of severity: critical high
values of state: current rewound
values of status: ended failed idle in_progress unknown waiting
values of type: assistant duration gap question system thinking tool_call user
values of verdict: block redact
