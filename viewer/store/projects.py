"""The project of each location. A session is in the project of the location of its topmost ancestor in the index."""

from msgspec import json

from viewer.model.sessions import Location
from viewer.projects.labels import Project, projects_of
from viewer.store.table import Table, listed

IS_TOP = "(parent IS NULL OR NOT EXISTS (SELECT 1 FROM sessions above WHERE above.id = sessions.parent))"
# The label of the project of a row of `sessions`.
PROJECT_LABEL = """(
    SELECT label FROM projects WHERE projects.location = iif(sessions.parent IS NULL, sessions.location, (
        WITH RECURSIVE line(parent, location) AS (
            SELECT sessions.parent, sessions.location
            UNION SELECT above.parent, above.location FROM line JOIN sessions above ON above.id = line.parent
        ) SELECT location FROM line WHERE NOT EXISTS (SELECT 1 FROM sessions above WHERE above.id = line.parent)
    ))
)"""
_WITH_DESCENDANTS = """(
    WITH RECURSIVE given(text) AS (SELECT ?), tree(id) AS (
        SELECT id FROM sessions, given WHERE {} UNION SELECT sessions.id FROM tree JOIN sessions ON parent = tree.id
    ) SELECT id FROM tree
)"""
_KEYS = "SELECT location FROM projects, given, json_each(keys) AS known"
# The ids of the sessions that a value of the project filter selects. Its parameter must be in the comparable form.
IN_PROJECT = _WITH_DESCENDANTS.format(
    f"text IN (folder, folder_name) OR (location IN ({_KEYS} WHERE known.value = text) AND {IS_TOP})"
)
# The ids of the sessions whose project's label contains a text.
IN_PROJECT_CONTAINING = _WITH_DESCENDANTS.format(
    f"location IN (SELECT location FROM projects, given WHERE instr(json_extract(keys, '$[0]'), text)) AND {IS_TOP}"
)


class Projects(Table):
    def all(self) -> list[Project]:
        """Each has at least one top-level session. Those of several machines that one value selects are given once."""
        rows = self._db.execute(
            "SELECT label, min(path), value FROM projects GROUP BY value ORDER BY label COLLATE NOCASE"
        )
        return [Project(*row) for row in rows]

    def changes(self) -> tuple[int, int]:
        """How many sessions were added, moved or removed since the last `regroup`, and how many there were then."""
        changed, grouped = self._db.execute("SELECT changed, grouped FROM project_changes").fetchone()
        return changed, grouped

    def note_removal(self) -> None:
        self._db.execute("UPDATE project_changes SET changed = changed + 1")

    def regroup(self) -> None:
        """Work out the projects again, if the top-level sessions' locations are no longer the same."""
        self._db.execute("UPDATE project_changes SET changed = 0, grouped = (SELECT count(*) FROM sessions)")
        current = self._column(f"SELECT DISTINCT location FROM sessions WHERE location IS NOT NULL AND {IS_TOP}")
        if set(current) == set(self._column("SELECT location FROM projects")):
            return
        stored_forms = {json.decode(stored, type=Location): stored for stored in current}
        projects = projects_of(stored_forms)
        keys = {project: listed(project.keys) for project in set(projects.values())}
        self._db.execute("DELETE FROM projects")
        self._insert(
            "INSERT INTO projects (location, label, path, value, keys)",
            [(stored_forms[location], *project, keys[project]) for location, project in projects.items()],
        )
