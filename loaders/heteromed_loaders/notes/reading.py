"""Which parts of each note are read, and a count of what is not."""

from collections import Counter
from dataclasses import dataclass, field

from heteromed_loaders.notes.sections import Sections, arrival_sections
from heteromed_loaders.notes.texts import Note


@dataclass
class Reading:
    all_sections: bool = False
    notes: int = 0
    without_headings: int = 0
    # (file name, why) to the number of notes
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)

    def sections(self, note: Note) -> Sections:
        self.notes += 1
        if note.left_out:
            return self.leave_out(note, note.left_out)
        if not note.text.strip():
            return self.leave_out(note, "no text")
        if self.all_sections:
            return Sections(False, [(0, len(note.text))])
        sections = arrival_sections(note.text)
        if not sections.spans or (note.is_addendum and not sections.has_headings):
            return self.leave_out(note, "no section known on arrival")
        self.without_headings += not sections.has_headings
        return sections

    def leave_out(self, note: Note, why: str) -> Sections:
        self.left_out[note.file.name, why] += 1
        return Sections(False, [])

    def remark(self) -> str:
        read = self.notes - self.left_out.total()
        if self.all_sections:
            return f"{read:,} notes were read whole, so they may give away the diagnosis."
        whole = (
            f" {self.without_headings:,} of them have no headings, and were read whole."
            if self.without_headings
            else ""
        )
        return f"{read:,} notes were read.{whole}"
