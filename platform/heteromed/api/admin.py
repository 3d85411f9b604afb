"""Verbs that copy and erase."""

from pathlib import Path

from heteromed import erasure
from heteromed.api.connection import Connection
from heteromed.private_files import check_writable
from heteromed.server.home import own_server
from heteromed.status import require_stays
from heteromed_cypher.rows import Rows
from heteromed_cypher.writing import sole_writer


class AdminVerbs[Table](Connection[Table]):
    def backup(self, file: str | Path, *, force: bool = False) -> Path:
        """Write the whole database to one file that only you can read. Readers carry on, and writers wait."""
        from heteromed.backups import register
        from heteromed.backups.save import save

        path = Path(file).expanduser().resolve()
        check_writable(path, force)
        # An empty backup, from a mistyped home, would be found out too late.
        require_stays(self.graph)
        with sole_writer(self.graph, "heteromed backup"):
            save(self.graph, path)
            register.remember(self.home, path)
        return path

    def restore(self, file: str | Path, *, replace: bool = False) -> None:
        """Make the database equal to a backup. One that is not empty needs `replace`."""
        from heteromed.backups import register
        from heteromed.backups.archive import Reader
        from heteromed.backups.restore import check_target, restore

        backup = Reader(Path(file).expanduser().resolve())
        backup.verify()
        managed = own_server() is None
        # Before the lock, which writes to a new database, and again once no load can intervene.
        check_target(self.graph, replace=replace, managed=managed)
        with sole_writer(self.graph, "heteromed restore"):
            check_target(self.graph, replace=replace, managed=managed)
            register.remember(self.home, backup.path)
            self.home.delete_guide()
            restore(self.graph, backup, managed=managed)

    def unload(self, dataset: str, *, dry_run: bool = False) -> Table:
        """Remove a data set's patients. The rows say what went, what to rebuild, and which backups have copies."""
        return self._erase(dataset, one_patient=False, dry_run=dry_run)

    def forget(self, patient: str | int, *, dry_run: bool = False) -> Table:
        """The same for one patient."""
        return self._erase(str(patient), one_patient=True, dry_run=dry_run)

    def _erase(self, name: str, *, one_patient: bool, dry_run: bool) -> Table:
        from heteromed.backups import register

        select = erasure.Selection.of_patient if one_patient else erasure.Selection.of_dataset
        chosen = select(self.graph, name)
        if dry_run:
            rows = chosen.counts("would remove")
        else:
            with sole_writer(self.graph, "heteromed forget" if one_patient else "heteromed unload"):
                self.home.delete_guide()
                rows = (erasure.forget if one_patient else erasure.unload)(
                    self.graph, select(self.graph, name)
                )
            rows.append(
                (
                    "disk",
                    "Neo4j's files",
                    None,
                    "keep deleted bytes until they are reused; a new backup has none, so restore it into a new home",
                )
            )
        copies = register.copies(self.home, chosen.dataset, name if one_patient else None)
        return self._as_table(
            Rows(erasure.COLUMNS, [*rows, *(("backup", path, None, remark) for path, remark in copies)])
        )
