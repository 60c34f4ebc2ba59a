"""What the workbook's library does not give of an xls file: its merged cells."""

from pathlib import Path

from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import Merged


def merged_cells(path: Path) -> dict[str, list[Merged]]:
    """By sheet. As in xlsx, a merged cell counts for its first column."""
    from python_calamine import CalamineError, CalamineWorkbook  # few files need it

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        spans = {
            name: book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
            for name in book.sheet_names
        }
    except CalamineError:
        raise RefusedError("the workbook is damaged. Open it and save it again as .xlsx.") from None
    return {
        name: [
            Merged(column, top + 1, end + 1) for (top, column), (end, _) in own or () if top != end
        ]
        for name, own in spans.items()
    }
