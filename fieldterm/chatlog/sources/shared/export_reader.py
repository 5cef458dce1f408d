"""The base of a reader whose files come in a downloaded zip, or unpacked from one."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.reader import Part, Reader, Reading, SourceError
from fieldterm.chatlog.sources.shared import zips
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.export_names import CHATGPT_UPLOADS, MAX_FILES_TRIED
from fieldterm.chatlog.sources.shared.head import ZIP_MAGIC
from fieldterm.chatlog.sources.shared.input_files import InputFile


class ExportReader(Reader):
    """A subclass says which files hold its chats and reads them, wherever those files are."""

    @abstractmethod
    def holds_chats(self, file: InputFile, head: bytes) -> bool:
        """Whether a file that is not a zip is of this format."""

    @abstractmethod
    def is_usual_name(self, name: str) -> bool:
        """Whether an export has its chats at such a path. These are tried first in a zip."""

    def may_open(self, name: str) -> bool:
        """Whether the file at this path in a zip could hold chats. No other is unpacked."""
        return True

    @abstractmethod
    def read_files(
        self, files: list[InputFile], attachments: Attachments, reading: Reading
    ) -> Iterator[Part]:
        """Yield the chats of the files that `holds_chats` accepted."""

    def claims(self, path: Path, head: bytes) -> bool:
        if not head.startswith(ZIP_MAGIC):
            return self.holds_chats(InputFile(path.name, len(head), path), head)
        try:
            with zips.open_zip(path, lambda problem: None, self._is_inner_export) as members:
                files = self._candidates(members)
                files.sort(key=lambda file: not self.is_usual_name(file.name))
                return any(self.holds_chats(file, file.head()) for file in files[:MAX_FILES_TRIED])
        except SourceError:
            # Claiming a broken download lets `read` say what is wrong with it.
            return self._starts_like_export(head)

    def read(self, reading: Reading) -> Iterator[Part]:
        file = InputFile.from_path(reading.path)
        if not file.head().startswith(ZIP_MAGIC):
            yield from self.read_files([file], Attachments(reading), reading)
            return
        with zips.open_zip(reading.path, reading.skipped.append, self._is_inner_export) as members:
            files = []
            for member in self._candidates(members):
                if self.holds_chats(member, member.head()):
                    files.append(member)
                elif self.is_damaged(member):
                    reading.skipped.append(f"{member.name}: its start is damaged")
            yield from self.read_files(files, Attachments(reading, members), reading)

    def is_damaged(self, file: InputFile) -> bool:
        """Whether a file in an export's zip, which `holds_chats` refused, should have had chats."""
        return False

    def _candidates(self, members: list[InputFile]) -> list[InputFile]:
        return [
            member for member in members if self.may_open(member.name) and not _is_upload(member)
        ]

    def _is_inner_export(self, inner: InputFile) -> bool:
        return not _is_upload(inner) and self._starts_like_export(inner.head())

    def _starts_like_export(self, head: bytes) -> bool:
        return any(
            self.may_open(name) and self.holds_chats(InputFile(name, 0, None), start)
            for name, start in zips.first_entries(head)
        )


def _is_upload(member: InputFile) -> bool:
    """An export that was uploaded to ChatGPT is only an attachment of that chat."""
    return member.base_name.startswith(CHATGPT_UPLOADS) and member.name.endswith((".json", ".zip"))
