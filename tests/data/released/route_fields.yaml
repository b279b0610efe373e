/api/attention: causes:array causes[]:object complete:boolean count:integer
/api/attention causes[]: id:string kind:string session:string text:string title:string url:string
/api/files: path:string story:array story[]:object total:integer
/api/files story[]: block:string diffs:array diffs[]:object effects:array effects[]:string inferred:boolean
  named:string outcome:string prompts:array prompts[]:object session:string target:string time:string
  tool:string
/api/files story[] diffs[]: added:integer omitted_lines:integer path:string removed:integer text:string
/api/files story[] prompts[]: block:string session:string text:string
/api/health: indexing:object trouble:null version:string
/api/health indexing: done:integer searchable:integer total:integer
/api/history: history:array history[]:object total:integer
/api/history history[]: failures:integer hits:integer session:object sub_agents:integer
/api/history history[] session: agent:string block_count:integer branch:null|string call_count:integer
  context_tokens:integer|null context_window:integer|null cwd:null|string failure_count:integer forked_from:null|string
  id:string kept:null|string missing:boolean model:null|string native_id:string notes:array notes[]:string
  parent:null parent_block:null path:string problem_count:integer problems:array problems[]:object rewrite:null|object
  started:null|string status:string status_reason:string status_since:null|string title:string tokens:object
  unknown_records:object updated:null|string waiting_bytes:integer
/api/history history[] session problems[]: line:integer message:string
/api/history history[] session rewrite: how:string time:string
/api/history history[] session tokens: cache_read:integer cache_write:integer input:integer output:integer
/api/history history[] session unknown_records: new-kind:integer
/api/hits: hits:array hits[]:object total:integer
/api/hits hits[]: block:string dismissed:boolean evidence:array evidence[]:object logged_verdict:string
  message:string rule:string session:string severity:string summary:string time:string tool:string verdict:string
/api/hits hits[] evidence[]: block:string seconds_before:number session:string step:integer summary:string
  time:string tool:string
/api/rules: error:null rules:array rules[]:object warnings:array
/api/rules rules[]: description:string enabled:boolean hits:integer id:string message:string severity:string
  verdict:string
/api/rules/schema: $defs:object $schema:string additionalProperties:boolean properties:object title:string
  type:string
/api/rules/try: calls:integer counts:object cut_short:boolean hits:array hits[]:object sessions:integer
  warnings:array
/api/rules/try counts: after-read:integer any-shell:integer
/api/rules/try hits[]: block:string dismissed:boolean evidence:array evidence[]:object logged_verdict:string
  message:string rule:string session:string severity:string summary:string time:string tool:string verdict:string
/api/rules/try hits[] evidence[]: block:string seconds_before:number session:string step:integer summary:string
  time:string tool:string
/api/search: indexing:object next:integer|null not_indexed:string results:array results[]:object
/api/search indexing: done:integer searchable:integer total:integer
/api/search results[]: block:string outcome:null|string session:string snippet:string state:string time:string
  title:string tool:null|string type:string
/api/sessions: next:null|string sessions:array sessions[]:object
/api/sessions sessions[]: agent:string block_count:integer branch:null|string call_count:integer context_tokens:integer|null
  context_window:integer|null cwd:null|string failure_count:integer forked_from:null|string id:string
  kept:null|string missing:boolean model:null|string native_id:string notes:array notes[]:string parent:null|string
  parent_block:null|string path:string problem_count:integer problems:array problems[]:object rewrite:null|object
  started:null|string status:string status_reason:string status_since:null|string title:string tokens:object
  unknown_records:object updated:null|string waiting_bytes:integer
/api/sessions sessions[] problems[]: line:integer message:string
/api/sessions sessions[] rewrite: how:string time:string
/api/sessions sessions[] tokens: cache_read:integer cache_write:integer input:integer output:integer
/api/sessions sessions[] unknown_records: new-kind:integer
/api/sessions/{session}: agent:string block_count:integer branch:null|string call_count:integer context_tokens:integer|null
  context_window:integer|null cwd:null|string failure_count:integer forked_from:null|string id:string
  kept:null|string missing:boolean model:null|string native_id:string notes:array notes[]:string parent:null|string
  parent_block:null|string path:string problem_count:integer problems:array problems[]:object rewrite:null|object
  started:null|string status:string status_reason:string status_since:null|string title:string tokens:object
  unknown_records:object updated:null|string waiting_bytes:integer
/api/sessions/{session} problems[]: line:integer message:string
/api/sessions/{session} rewrite: how:string time:string
/api/sessions/{session} tokens: cache_read:integer cache_write:integer input:integer output:integer
/api/sessions/{session} unknown_records: new-kind:integer
/api/sessions/{session}/blocks: blocks:array blocks[]:object earlier:integer event_id:string
/api/sessions/{session}/blocks blocks[]: args:object call_id:string cwd:string diffs:array diffs[]:object
  effects:array effects[]:object exit_code:integer gap:object id:string images:integer inner:integer kind:string
  label:string level:string logged_rule:string order:integer outcome:string output:string output_file:string
  output_omitted:integer parent:null|string plan:array plan[]:object questions:array questions[]:object
  seconds:number state:string target:string text:string time:null|string tool:string type:string verdict:string
/api/sessions/{session}/blocks blocks[] diffs[]: added:integer omitted_lines:integer path:string removed:integer
  text:string
/api/sessions/{session}/blocks blocks[] effects[]: kind:string target:string
/api/sessions/{session}/blocks blocks[] gap: blocks:integer end:string first_block:string start:string
  tokens_after:integer tokens_before:integer
/api/sessions/{session}/blocks blocks[] plan[]: status:string text:string
/api/sessions/{session}/blocks blocks[] questions[]: answer:string options:array options[]:string text:string
/api/sessions/{session}/find: cut_short:boolean matches:array matches[]:object unread:integer
/api/sessions/{session}/find matches[]: block:string order:integer whole:boolean
/api/sessions/{session}/hits: hits:array hits[]:object
/api/sessions/{session}/hits hits[]: block:string dismissed:boolean evidence:array evidence[]:object logged_verdict:string
  message:string rule:string session:string severity:string summary:string time:string tool:string verdict:string
/api/sessions/{session}/hits hits[] evidence[]: block:string seconds_before:number session:string step:integer
  summary:string time:string tool:string
/api/sessions/{session}/scratchpad: blocks:array blocks[]:object body:null|string budget:integer doubts:array
  doubts[]:string error:null|string exists:boolean gaps:array gaps[]:object generation:null|string header:null|string
  history:array history[]:object notes:object partial:boolean path:null|string preview:boolean size:integer
  text:null|string
/api/sessions/{session}/scratchpad blocks[]: content:string omitted:boolean source:string time:string
/api/sessions/{session}/scratchpad gaps[]: first:string last:string marker:string omitted:integer
/api/sessions/{session}/scratchpad history[]: blocks:array blocks[]:object how:string time:string
/api/sessions/{session}/scratchpad history[] blocks[]: content:string source:string time:string
/api/sessions/{session}/scratchpad notes: compactions:array compactions[]:object context:array context[]:integer
  memories:array memories[]:object plan:array|null plan[]:object
/api/sessions/{session}/scratchpad notes compactions[]: gap:object id:string label:string order:integer
  parent:null state:string text:string time:string type:string
/api/sessions/{session}/scratchpad notes compactions[] gap: blocks:integer end:string first_block:string
  start:string tokens_after:integer tokens_before:integer
/api/sessions/{session}/scratchpad notes memories[]: args:object call_id:string diffs:array diffs[]:object
  effects:array effects[]:object id:string kind:string order:integer outcome:string output:string parent:null
  seconds:number state:string target:string time:string tool:string type:string
/api/sessions/{session}/scratchpad notes memories[] diffs[]: added:integer omitted_lines:integer path:string
  removed:integer text:string
/api/sessions/{session}/scratchpad notes memories[] effects[]: kind:string target:string
/api/sessions/{session}/scratchpad notes plan[]: status:string text:string
/api/sessions/{session}/summary: calls:integer dollars:null|number failure_count:integer failures:array
  failures[]:object files:array files[]:object models:array models[]:object seconds:object slowest:array
  slowest[]:object sub_agents:array sub_agents[]:string
/api/sessions/{session}/summary failures[]: block:string exit_code:integer|null outcome:null|string seconds:null|number
  session:string target:null|string tool:null|string
/api/sessions/{session}/summary files[]: added:integer changes:integer deleted:boolean inferred:boolean
  path:string reads:integer removed:integer sessions:integer
/api/sessions/{session}/summary models[]: dollars:null|number model:null|string requests:integer tokens:object
/api/sessions/{session}/summary models[] tokens: cache_read:integer cache_write:integer input:integer
  output:integer
/api/sessions/{session}/summary seconds: silent:number sub_agents:number waiting:number working:number
/api/sessions/{session}/summary slowest[]: block:string exit_code:integer|null outcome:string seconds:number
  session:string target:string tool:string
/api/sessions/{session}/tools: tools:array tools[]:object
/api/sessions/{session}/tools tools[]: block:string kind:string outcome:string session:string summary:string
  time:string tool:string verdict:string
/sessions/{session}/flags: flags:array flags[]:object last:null
/sessions/{session}/flags flags[]: for:string rule:string severity:string
/sessions/{session}/neighbour: block:null|string
values of agent: claude codex gemini ouroboros policyshield
values of generation: capped
values of how: Evicted truncated
values of kept: copy only
values of kind: agent fetch network other read remember run search shell test upload waiting write
values of level: error info warning
values of logged_verdict: allow
values of outcome: denied error ok unfinished
values of severity: critical high low medium
values of state: current rewound
values of status: ended failed idle in_progress unknown waiting
values of type: assistant duration gap object question system thinking tool_call user
values of verdict: allow approve block redact warn
