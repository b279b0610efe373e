session-viewer: --help --version -h
session-viewer serve: --budget --help --history --host --keep-all --no-open --poll --port --replay-events
  --rules --state-dir --token -h SESSION_VIEWER_BUDGET SESSION_VIEWER_HISTORY SESSION_VIEWER_HOST SESSION_VIEWER_KEEP_ALL
  SESSION_VIEWER_NO_OPEN SESSION_VIEWER_POLL SESSION_VIEWER_PORT SESSION_VIEWER_REPLAY_EVENTS SESSION_VIEWER_RULES
  SESSION_VIEWER_STATE_DIR SESSION_VIEWER_TOKEN
session-viewer demo: --budget --help --history --host --keep-all --no-open --poll --port --replay-events
  --rules --state-dir --token -h SESSION_VIEWER_BUDGET SESSION_VIEWER_HISTORY SESSION_VIEWER_HOST SESSION_VIEWER_KEEP_ALL
  SESSION_VIEWER_NO_OPEN SESSION_VIEWER_POLL SESSION_VIEWER_PORT SESSION_VIEWER_REPLAY_EVENTS SESSION_VIEWER_RULES
  SESSION_VIEWER_STATE_DIR SESSION_VIEWER_TOKEN
session-viewer show: --help --json -h
session-viewer check: --fail-on --help --history --json --rules -h
session-viewer search: --agent --help --json --limit --outcome --project --session --since --state-dir
  --tool --until -h
session-viewer export: --from --help --hit --output --reveal-secrets --rules --session --state-dir --to
  -h -o
session-viewer scratchpad add: --budget --dir --help --source -h
session-viewer scratchpad show: --budget --dir --help --source -h
