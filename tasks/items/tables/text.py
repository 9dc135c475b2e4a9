"""The encoding of a text file."""

import re

from tasks.items.tables.rows import Source

# What spreadsheets and editors save. Among all that chardet knows, it takes a lone accent or sign
# for another script.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)


def encoding_of(source: Source) -> str:
    import chardet

    if stated := source.dialect.encoding:
        return "utf-8-sig" if re.fullmatch("(?i)utf-?8", stated) else stated
    data = source.path.read_bytes()
    detected = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)
    found = detected["encoding"] or "utf-8-sig"
    if not found.lower().startswith("utf") and (
        odd := re.search(rb"\w{0,15}[\x80-\xff].{0,30}", data)
    ):
        source.warnings.append(
            f"{source.name} is not UTF-8, and was read as {found}, which gives "
            f"{odd[0].decode(found, 'ignore')!r}. If that is wrong, {encoding_remedy(source)}."
        )
    return found


def encoding_remedy(source: Source) -> str:
    setting = f", or name its encoding with {source.setting('encoding', 'NAME')}"
    return "save the file as UTF-8" + (setting if source.dialect.setting_prefix else "")
