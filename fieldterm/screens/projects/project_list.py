"""The screen that lists the projects, where the user can also merge and split them."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.projects.corrections import merge, split
from fieldterm.chatlog.projects.overview import Project, list_projects
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.projects.format import folder_label, project_row
from fieldterm.screens.projects.screen import ProjectScreen
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.widgets.row_list import RowList


class ProjectListScreen(ListScreen[Project]):
    ABOUT = (
        "A project is a repository, with all its clones, worktrees and sub-folders. The selected"
        " project's folders are below the list. If they are grouped wrongly, merge or split them."
    )
    LINES_PER_ITEM = 1
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,right,l", "projects.open", "Open the project", "open"),
        key("m", "projects.merge", "Merge this project into another", "merge"),
        key("s", "projects.split", "Split a folder from this project", "split"),
    ]

    def __init__(self, selected_name: str) -> None:
        super().__init__(RowList(project_row, id="list"))
        self._name_to_select = selected_name

    def current_project(self) -> str:
        return self.list.selected.name if self.list.selected else ""

    def location(self) -> Location:
        return Location("projects", position=self.current_project() or self._name_to_select)

    async def load(self) -> None:
        projects = await self.app.run_in_thread(list_projects, self.services.archive)
        index_by_name = {project.name: index for index, project in enumerate(projects)}
        self.list.empty_text = Text("No projects yet.")
        self.list.show(projects, index_by_name.get(self._name_to_select, 0))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "merge":
            return len(self.list.items) > 1
        if action == "split":
            return bool(self.list.selected and len(self.list.selected.folders) > 1)
        return True

    def action_open(self) -> None:
        if project := self.list.selected:
            self.app.push_screen(ProjectScreen(project.name))

    def action_merge(self) -> None:
        if project := self.list.selected:
            self.start_worker(partial(self._merge, project))

    def action_split(self) -> None:
        if project := self.list.selected:
            self.start_worker(partial(self._split, project))

    def _require_own_archive(self) -> None:
        if self.services.shown_team:
            raise FieldtermError(
                "The team's projects are the same for everyone, so they cannot be merged or split"
                " here."
            )

    async def _merge(self, project: Project) -> None:
        self._require_own_archive()
        choices = [
            Choice(other.name, other.name, format_count(other.chats, "chat"))
            for other in self.list.items
            if other is not project
        ]
        if target := await self.app.push_screen_wait(Picker(f"Merge {project.name} into", choices)):
            names = [target, project.name]
            merged = await self.app.run_in_thread(merge, self.services.archive, names)
            self._show_change(merged, f"{project.name} is now part of {merged.name}.")

    async def _split(self, project: Project) -> None:
        self._require_own_archive()
        choices = [Choice(folder, folder_label(folder)) for folder in project.folders]
        picker = Picker("Make a new project of", choices)
        if folder := await self.app.push_screen_wait(picker):
            new = await self.app.run_in_thread(split, self.services.archive, project.name, folder)
            self._show_change(new, f"{new.name} is now a project of its own.")

    def _show_change(self, project: Project, message: str) -> None:
        self._name_to_select = project.name
        self.reload()
        self.services.index_events.publish(IndexEvent(changed=True))
        self.app.show_message(message)

    def title_bar(self, theme: ThemeStyles) -> BarText:
        count = format_count(len(self.list.items), "project") if self.list.items else ""
        return Text("Projects", theme.strong), Text(count, theme.muted)

    def detail_lines(
        self, item: Project, width: int, height: int, theme: ThemeStyles
    ) -> Iterator[Text]:
        shown = item.folders if len(item.folders) <= height else item.folders[: height - 1]
        for folder in shown:
            yield Text(folder_label(folder), theme.muted)
        if len(shown) < len(item.folders):
            yield Text(f"and {len(item.folders) - len(shown)} more", theme.faint)
        elif not shown:
            yield Text("Its chats name no folder.", theme.faint)
