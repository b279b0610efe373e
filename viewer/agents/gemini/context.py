"""The description of the working directory with which Gemini CLI opens a conversation."""

import re

from viewer.model.sessions import Session

_FOLDER = re.compile(r"(?:Workspace Directories:\*\*\s+- |I'm currently working in the directory: )(.+)")
# Each workspace folder has a listing, which ends at an empty line.
_LISTING = re.compile(r"^[├└]───.*(?:\n.+)*", re.MULTILINE)
# `.git` is a folder in a main checkout, and a file in a worktree.
_GIT_ENTRY = re.compile(r"^[├└]───\.git(?:[/\\]|$)", re.MULTILINE)


def note_folder(session: Session, context: str) -> None:
    """Unlike `.project_root`, this is in the log itself, and it shows whether the folder is a repository."""
    if not (found := _FOLDER.search(context)):
        return
    folder = found[1].strip()
    session.logged_cwd = session.logged_cwd or folder or None
    if folder == session.logged_cwd and (listing := _LISTING.search(context)) and _GIT_ENTRY.search(listing[0]):
        session.in_repository = True
