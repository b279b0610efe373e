"""Session Viewer: coding agents' logs, live in the browser."""
