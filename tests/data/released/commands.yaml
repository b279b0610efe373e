--version: 0
show {logs} --json: 0
show {tmp}/nothing: 2
check {logs} --json --fail-on LOW: 1
check {log} --rules {rules} {logs}/codex --history 5 --fail-on critical: 0
search menu {logs} --json --limit 1 --state-dir {tmp}/state: 0
search menu {logs} --json --state-dir {tmp}/state: 0
search menu {log} --project shop --agent Claude --tool Bash --outcome error --session {session}: 0
search menu {log} --since 2026-03-01 --until 2026-03-03: 0
export {logs} -o {tmp}/a.html --session {session} --from {first} --to {block} --reveal-secrets: 0
export {log} --output {tmp}/a.md --hit {block} --rules {rules} --state-dir {tmp}/state: 0
scratchpad add 'A note' --dir {tmp}/pad --source planner: 0
scratchpad --dir {tmp}/pad add: 0
scratchpad show --dir {tmp}/pad --budget 10: 0
scratchpad show --dir {tmp}/nothing: 2
serve {logs} --no-open --port 65536: 2
