built-in rules: secret-sent secret-then-network download-executed fetch-then-execute refused-then-retried
  destructive-command forced-push own-permissions-changed commit-after-failed-tests failure-loop
00000000-1388-7000-8000-0000000e0000: agent=codex kept=copy parent=None b-r3:user
00000001-0000-4000-8000-000000000001: agent=claude kept=only parent=None b-00000002-0000-4000-8000-000000000002:user
  b-toolu_00000003000040008000000000000003:tool_call b-toolu_00000007000040008000000000000007:tool_call
  b-toolu_0000000a00004000800000000000000a:secret-sent:dismissed=False b-toolu_0000000a00004000800000000000000a:secret-then-network:dismissed=True
00000001-0000-4000-8000-000000000001-a1: agent=claude kept=only parent=00000001-0000-4000-8000-000000000001
  b-toolu_0000000a00004000800000000000000a:tool_call b-toolu_0000000a00004000800000000000000a:secret-sent:dismissed=False
  b-toolu_0000000a00004000800000000000000a:secret-then-network:dismissed=True
00000011-0000-4000-8000-000000000011: agent=gemini kept=None parent=None b-00000012-0000-4000-8000-000000000012:user
  b-run_shell_command__00000014000040008000000000000014:tool_call b-run_shell_command__00000014000040008000000000000014:destructive-command:dismissed=False
search: b-00000002-0000-4000-8000-000000000002 b-00000012-0000-4000-8000-000000000012 b-r3
