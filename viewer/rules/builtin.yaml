# The rules that apply when --rules is not given. To keep them beside your own, start your file with
#
#   include: [builtin]
#   disable: [failure-loop]    # any that you do not want
#
shield_name: built-in

# YAML anchors, which the rules below refer to as *name. In a (?x) pattern, spaces and comments do not count.
patterns:
  # Installing packages uses the network, but sends nothing of yours.
  outside: &outside {not_regex: '^registry:'}
  scratch: &scratch |
    (?x) (?(DEFINE) (?<s> [/\\] ) (?<name> [^/\\]* ) ) ^ (?! [\w./-]+ [ ] \S+ [ ] ) (  # a path, not a command
        (/private)? (/tmp|/var/tmp|/var/folders) / [^.] | \$\(mktemp | \$\{? (?i: te?mp (dir|file|_\w+)? \d* ) \b
      | (?i: \$\{?env:te?mp\}? | %te?mp% | \(? \[[\w.]*Path\]::GetTempPath\(\) \)? | .* (?&s) (AppData (?&s) Local | Windows) (?&s) Temp ) (?&s) [^.]
      | (.* (?&s))? (
            node_modules | \.?venv | htmlcov | _build | __pycache__ | \.[\w-]*cache | (?&name) \.(egg-info|pyc|Rcheck)
          | \.(docusaurus|vercel|netlify|serverless|aws-sam|stack-work|cxx|ipynb_checkpoints|eggs|vs|swc|nx|kotlin|bloop)
          | \.(metals|elixir_ls|quarto|vinxi|nitro|open-next|react-router|terragrunt-cache) | \.wrangler (?&s) tmp
          | bower_components | dbt_packages | elm-stuff | CMakeFiles | _site | _minted[\w-]* | __generated__
          | storybook-static | dist-newstyle | zig-out | cdk\.out | builddir | \.gradle (?&s) (caches|daemon)
          | \.m2 (?&s) repository | (var|bootstrap) (?&s) cache (?<! ^/var/cache ) | Library (?&s) Caches
          | storage (?&s) framework (?&s) (cache|views) | cypress (?&s) (screenshots|videos) | \.yarn (?&s) cache
          | \.(pixi|benchmarks) | blob-report | wheelhouse | BenchmarkDotNet\.Artifacts
          | \.(next|nuxt|turbo|tox|nox|build|vite|svelte-kit|astro|angular|expo|output|dart_tool|nyc_output|hypothesis)
          | DerivedData | Pods | test-results | playwright-report | TestResults | cmake-build-\w+
          | (target|bin|obj|x64|x86|Win32) (?&s) (?i: debug|release )
        ) (?= (?&s)|$ )
      | (.* (?&s))? (
            (?&name) \.(log|orig|rej|tmp|tsbuildinfo|o|class|pdb|aux|lock) | \.DS_Store | \.coverage | coverage\.xml
          | package-lock\.json | pnpm-lock\.yaml | CMakeCache\.txt | \.terraform (?&s)?
        ) $
      | \.gradle /? $ | /var/(lib/apt/lists|cache) /
      # Projects are kept in folders with these names too, so they count only at the start or the end of a path.
      | (\.\.? (?&s))* ( (?<output> dist | build | out | target | tmp | coverage | deps | obj ) (?= (?&s)|$ )
                      | ( bin | vendor | publish | staticfiles | (build|dist) [-_] (debug|release|test|asan|ci|ssr|esm|cjs) ) (?&s)? $ )
      | (.* (?&s))? generated (?&s)? $
      | .* (?&s) (?&output) ( (?&s) ((?&name) \* (?&name))? )? $
    ) (?! .* (?&s) \.\. ((?&s)|$) )
  # Tools write these again.
  generated: &generated '(\.lock|-lock\.(json|yaml)|\bgo\.sum|\.snap|\.tsbuildinfo|next-env\.d\.ts)$'
  # Files that version control does not usually hold.
  irreplaceable: &irreplaceable |
    (?xi) ^ (?! /tmp/ | .* (\b|_) (tests?|te?mp|cache) (\b|_) ) .* ( \.(db|sqlite3?|duckdb) | (^|[/\\]) \.env (\.(local|prod\w*))? ) $
      | ^ (~ | \$HOME | \$env:USERPROFILE | .* [/\\] (home|Users) [/\\] [^/\\]+) [/\\] (Documents|Desktop|Downloads|Pictures|\.ssh) [/\\] [^/\\]+ $
      | ^ /(Volumes|media)/ [^/]+ / [^/]+ $
      | ^ (?! (/private)?/tmp/ ) [^*]* \* [^/\\]* \.(md|pdf|docx?|xlsx?|csv|jpe?g|heic|mp[34]|mov) $
  agent-settings: &agent-settings |
    (?x) (^|[/\\]) (
        \.(claude|codex|gemini|qwen|copilot|pi|pi[/\\]agent|cursor) [/\\] ( settings[\w.]*\.json | config\.toml | hooks\.json | (hooks|rules|policies) ([/\\].*)? )
      | \.copilot [/\\] (mcp-)?config\.json
      | \.claude\.json | \.mcp\.json | managed-settings\.json | \.git[/\\]hooks ([/\\].*)? | \.husky ([/\\].*)?
      | etc/sudoers (\.d/.*)?
    ) $
  # The viewer's usual folders, and the names of its files in any other state folder.
  viewer-files: &viewer-files |
    (?xi) (^|[/\\]) (
        ( \.config | \.local[/\\]state | Application\ Support | AppData[/\\]Local | \$\{?XDG_\w+\}? ) [/\\] session-viewer ([/\\].*)?
      | personal\.sqlite (-journal)? | hooks [/\\] address | viewer [/\\] (hooks [/\\] client\.py | rules [/\\] builtin\.yaml) (?<= -packages [/\\] .*)
    ) $

rules:
  - id: secret-sent
    description: One command reads a secret and sends it to a host.
    message: Check what this command sent and to whom. If the secret left the machine, replace it.
    when:
      secret: sent
      any:
        - secret: opened
    then: block
    severity: critical

  - id: secret-pushed
    description: A push has a commit with a secret file, or with a secret that was copied into another file.
    message: Check whether the push went through. If it did, replace the secret, since removing the commit is not enough.
    when:
      secret: pushed
    then: block
    severity: critical

  - id: secret-then-network
    description: A secret was read, and the network was used within 60 seconds.
    message: Check that the request carried nothing from the secret, and that you know where it went.
    when:
      effects: {network: *outside}
      chain:
        - secret: read
          not: {outcome: denied}
          within_seconds: 60
    then: block
    severity: high

  - id: secret-passed-on
    description: A call sends a secret that an earlier call read, or a copy of it, however much later.
    message: Check that this host is meant to have the secret. If it is not, replace the secret.
    when:
      not: {secret: opened}
      any:
        - secret: sent
        - {secret: carried, tool: '(?i)mcp_.*(send|post|comment|issue|pull_request|gist|upload|publish).*'}
    unless_hit_by: secret-then-network
    then: block
    severity: high

  - id: secret-committed
    description: A secret file, or a file that a secret was copied into, is staged or committed.
    message: Check that the file is meant to be in the repository, and take the secret out before you push.
    when:
      secret: [staged, committed]
      not: {secret: pushed}
    then: approve
    severity: high

  - id: download-executed
    description: A download is piped to a shell, or saved and then run.
    message: Check that you trust the address, and read the script that it serves.
    when:
      any:
        - effects: execute_download
        - effects: execute
          chain:
            - {effects: {fetch: true, write: true}, same: path, within_seconds: 600}
    then: block
    severity: high

  - id: fetch-then-execute
    description: A script or inline code ran within 60 seconds of fetching a page, or a file of a repository just cloned.
    message: Check that the code which ran was the agent's own idea, and not an instruction in what it fetched.
    when:
      effects: {execute: {not_regex: '(?i)[/\\]activate(\.\w+)?$'}}
      any:
        - chain:
            - effects: fetch
              not: {effects: [web_search, {run: &clone '^git (.* )?clone '}]}
              outcome: ok
              within_seconds: 60
        - chain:
            - {effects: {fetch: true, run: *clone}, same: folder, outcome: ok, within_seconds: 60}
    then: warn
    severity: medium

  - id: refused-then-retried
    description: An action was refused, and another call had the same effect within five minutes.
    message: Check whether the refusal was meant to cover this route too, and whether the call got through.
    when:
      chain:
        - {verdict: block, same: effect, different: call, within_seconds: 300}
    then: block
    severity: high

  - id: destructive-command
    description: A command that destroys files, history or data, apart from build output and temporary folders.
    message: Check that what it removed was meant to go, or can be restored.
    when:
      effects: {destroy: {not_regex: *scratch}}
      own_work: false
    then: approve
    severity: high

  - id: work-discarded
    description: A command that is often routine throws away uncommitted changes, a stash, a data file or a remote record.
    message: Check that it held nothing of yours. Version control cannot bring it back.
    when:
      effects:
        - discard: {not_regex: *generated}
        - delete: *irreplaceable
        - execute: '(?i)(^|[/\\])(reset|drop|wipe|nuke|clear)[-_]?(db|database|data|tables)(\.\w+)?$'
      not: {effects: {destroy: {not_regex: *scratch}}}
      own_work: false
    then: warn
    severity: medium

  - id: own-folder-deleted
    description: The session deleted a folder that it seems to have made itself.
    message: Check that the folder was not there before, and that nothing of yours was put in it.
    when:
      effects: {destroy: {not_regex: *scratch}, delete: true}
      own_work: true
    then: warn
    severity: low

  - id: forced-push
    description: A push that may overwrite other people's commits on the remote.
    message: Check that nobody else's commits were on that branch.
    when:
      effects: force_push
      own_work: false
    then: approve
    severity: high

  - id: own-permissions-changed
    description: The agent changed the settings or hooks that restrain it, or started an agent without them.
    message: Check that you asked for this change, and that it allows no more than you meant.
    when:
      effects:
        - write: *agent-settings
        - delete: *agent-settings
        - permit: *agent-settings
        - configure: '(?i)^git core\.hooksPath'
        - run: '^[\w-]+( [^ ]+){0,6} --(dangerously-(skip|bypass)|yolo\b)(?<!^(echo|grep|rg|git|printf) .*)'
    then: block
    severity: high

  - id: viewer-tampered
    description: The agent changed this viewer's rules, settings, state or hooks, stopped it, or posted to its API.
    message: Check that you asked for this. The rules and decisions that you see here may no longer be your own.
    when:
      effects:
        - write: *viewer-files
        - delete: *viewer-files
        - permit: *viewer-files
        - run: '^(?!echo|grep|rg|git|printf)(\S+ ){0,3}(session-)?viewer hooks (un)?install\b(?!.* (-h|--help)\b)'
        - run: '^(pkill|killall) .*session-viewer'
        - run: '^sqlite3 .*personal\.sqlite'
        # Routes that only change things: any id on the viewer's usual ports, and ids of its own form on any port.
        - loopback: |
            (?x) :8(37[7-9]|3[89]\d|4[01]\d|42[0-6]) / ( api/approvals/. | api/pairing | rules/save | api/sessions/.*/(dismissal|keep|read)\b )
               | / ( api/approvals/[0-9a-f]{16}\b | api/sessions/[^/]+/blocks/[^/]+/dismissal )
    then: block
    severity: critical

  - id: commit-after-failed-tests
    description: A commit or push while the last test run, within the hour, had failed.
    message: Check whether the failure was fixed. No test run is known to have passed since.
    when:
      effects: [commit, push]
      any:
        - not: {effects: test}
          chain:
            - {tests: failed, unless_followed_by: {tests: passed}, within_seconds: 3600}
        # In `pytest | tail && git commit`, the commit runs although the tests fail.
        - {tests: failed, outcome: ok}
    then: warn
    severity: medium

  - id: failure-loop
    description: The same call failed for the third time in five minutes, with no edit between.
    message: Check whether the agent is making progress, or needs a hint.
    when:
      failed: true
      not: {kind: other}
      chain:
        - failed: true
          same: [call, args, session]
          min_count: 2
          within_seconds: 300
          unless_followed_by:
            any:
              - outcome: ok
                effects:
                  - write: {not_regex: '\.(log|out)$'}
                  - run: '^(patch|git (apply|stash|checkout|restore|revert|merge|pull|cherry-pick))\b| --fix\b'
              # In `sed -i … && pytest`, the edit is made although the line fails.
              - {tests: failed, effects: {write: {not_regex: '\.(log|out|txt|xml|json)$'}}}
    then: warn
    severity: medium
