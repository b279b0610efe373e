event: add_block:object catch_up:object clear_all:object update_block:object
event add_block: args:object call_id:string cwd:string diffs:array diffs[]:object effects:array effects[]:object
  exit_code:integer gap:object id:string images:integer inner:integer kind:string label:string level:string
  logged_rule:string order:integer outcome:string output:string output_file:string output_omitted:integer
  parent:null|string plan:array plan[]:object questions:array questions[]:object seconds:number state:string
  target:string text:string time:null|string tool:string type:string verdict:string
event add_block diffs[]: added:integer omitted_lines:integer path:string removed:integer text:string
event add_block effects[]: kind:string target:string
event add_block gap: blocks:integer end:string first_block:string start:string tokens_after:integer tokens_before:integer
event add_block plan[]: status:string text:string
event add_block questions[]: answer:string options:array options[]:string text:string
event catch_up: missed:integer|null reason:string
event update_block: args:object call_id:string effects:array effects[]:object id:string kind:string order:integer
  outcome:string output:string parent:null seconds:number state:string target:string time:string tool:string
  type:string
event update_block effects[]: kind:string target:string
values of kind: agent fetch network other read remember run search shell test upload write
values of level: error info warning
values of outcome: denied error ok unfinished
values of reason: evicted truncated unknown_id
values of state: current rewound
values of status: in_progress
values of type: assistant duration gap question system thinking tool_call user
values of verdict: block redact
