# The rules that apply when --rules is not given.
shield_name: built-in

rules:
  - id: secret-then-network
    description: A secret was read, and the network was used within 60 seconds.
    message: Check that the request carried nothing from the secret, and that you know where it went.
    when:
      effects: network
      chain:
        - effects: {read: '(^|/)(\.env(\.local)?|id_rsa|id_ed25519|credentials)$'}
          within_seconds: 60
    then: block
    severity: high
