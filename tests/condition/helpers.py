from spanwatch.condition import Columns, read_inspections
from spanwatch.formats import File


def read(*texts, **columns):
    files = [File(f"{number}.csv", text.encode()) for number, text in enumerate(texts)]
    return read_inspections(files, Columns(**columns))


def rows(inspections):
    table = inspections.table[["bridge", "date", *inspections.components]]
    return [" ".join(row) for row in table.astype(str).fillna("-").to_numpy()]
