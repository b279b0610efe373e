ouroboros: b-task b-709fa695289c291d b-f5ade996d3df84fc
policyshield: b-f49f8e78e414c953 b-9d59e81fce92306c
