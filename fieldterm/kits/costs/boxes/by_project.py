by_project = dollars_by(lambda row: row.project or "(no project)")
chart(dict(list(by_project.items())[:20]), title="Dollars by project")
