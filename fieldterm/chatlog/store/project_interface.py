"""The part of the storage interface that holds projects. All of it can be worked out again."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from fieldterm.chatlog.store.project_records import Placement, WorkingFolder
from fieldterm.chatlog.store.work_records import Evidence


class ProjectStore(ABC):
    """Each chat's working folder, and each folder's evidence and project, by the folder's key.

    In a shared store, folders are this member's own, and no placement changes a chat's project.
    """

    @abstractmethod
    def placements_of_chats(self, chat_ids: Sequence[str]) -> dict[str, Placement]:
        """The placement of each of these chats that has one."""

    @abstractmethod
    def placements(self) -> dict[str, Placement]:
        """The placement of each folder that has one."""

    @abstractmethod
    def set_placements(self, by_folder: Mapping[str, Placement]) -> None:
        """Replace the placements of these folders."""

    @abstractmethod
    def folders(self) -> list[WorkingFolder]:
        """Every folder, with its evidence."""

    @abstractmethod
    def add_chats(self, folder: WorkingFolder, chat_ids: Sequence[str]) -> bool:
        """Put chats in a folder. Returns True if the folder is new, or has an earlier start."""

    @abstractmethod
    def folders_of_chats(self, chat_ids: Sequence[str]) -> dict[str, str]:
        """The folder of each of these chats that has one."""

    @abstractmethod
    def chats_in(self, folder: str) -> list[str]:
        """The ids of the stored chats of a folder."""

    @abstractmethod
    def remove_chats(self, chat_ids: Sequence[str]) -> None:
        """Take chats out of their folders, and remove the folders that this leaves empty."""

    @abstractmethod
    def evidence_of_chats(self, chat_ids: Sequence[str]) -> dict[str, set[Evidence]]:
        """The evidence that was found in each of these chats that has any."""

    @abstractmethod
    def evidence_of_folder(self, folder: str) -> set[Evidence]:
        """The evidence that was added to a folder."""

    @abstractmethod
    def change_evidence(self, folder: str, added: set[Evidence], removed: set[Evidence]) -> None:
        """Add evidence to a folder, and remove other evidence."""

    @abstractmethod
    def is_seen_in_other_project(self, folder: str, values: Sequence[str]) -> bool:
        """Whether another project's evidence ends as any of these values does, after a slash."""
