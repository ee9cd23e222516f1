"""Reading the rows of a version, from its whole table or through its differences."""

from ...core.errors import DamageError
from .dataset import Dataset, with_copies
from .differences import rebuild
from .history import History, Version
from .records import record_path
from .removed_rows import removed_rows
from .storage import REWRITE
from .table_files import StoredTable, read_table
from .tombstones import Tombstones


def cure_for(history: History, version: str) -> str:
    """What mends a version that has lost a file."""
    if version in history.newest:
        return REWRITE
    if version not in history.order:
        return f"Sync from a sound copy, or give it up with {history.prune_command(len(history.order))}."
    command = history.prune_command(len(history.order) - 1 - history.order.index(version))
    return f"Only old versions need it. Sync from a sound copy, or give them up with {command}."


def lost_table(history: History, version: str) -> DamageError:
    return history.storage.damage(
        record_path(history.name, version), "has lost its table of rows", cure_for(history, version)
    )


def read_chain(history: History, version: str) -> list[StoredTable]:
    """Sound tables that lead from a version, by its later ones, to a whole table."""
    chains: list[list[StoredTable]] = [[]]
    tried, problem = {version}, lost_table(history, version)
    while chains:
        chain = chains.pop()
        wanted = chain[-1].kind.removeprefix("from-") if chain else version
        for file in history.tables.get(wanted, []):
            if file.base in tried:
                continue
            try:
                content = read_table(history.storage, file, cached=history.cached)
            except DamageError as error:
                cause = str(error).removesuffix(REWRITE)
                problem = DamageError(
                    cause + cure_for(history, wanted if wanted in history.order else version)
                )
                continue
            if not file.base:
                return [*chain, content]
            tried.add(file.base)
            chains.append([*chain, content])
    raise problem


def read_version(history: History, version: str) -> StoredTable:
    """A version's whole table, less the images and patients that have been removed."""
    chain = read_chain(history, version)
    content = rebuild(chain)
    # Tombstones are read last, so that a removal that reached only some of the tables is seen whole.
    tombstones = Tombstones.read(history.storage) | history.tombstones
    content = content.keep(~removed_rows(content.rows, tombstones, history.name))
    if len(chain) > 1:
        # Two copies of a removed picture may be in different files, where nothing joins them any more.
        for joined in tombstones.listed("joined"):
            present = content.rows["id"][content.rows["id"].isin(joined)].tolist()
            content = content.with_rows(with_copies(content.rows, [(present[0], id) for id in present[1:]]))
    return content


def read_dataset(history: History, version: Version) -> Dataset:
    rows, record = read_version(history, version.version).rows, version.record
    return Dataset(
        history.name,
        rows.copy(deep=False),
        version.views,
        record["about"],
        version.version,
        tuple(record["parents"]),
    )
