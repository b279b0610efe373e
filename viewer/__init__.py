"""Session Viewer: coding agents' logs, live in the browser. The Python API is `viewer.api`."""
