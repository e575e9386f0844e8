"""Self-contained HTML pages that show results.

A page is a `page.Page` that holds blocks from `blocks`, `charts` and `passages`. Blocks escape
every plain string that they are given. Each command has a module with `page_of(result)` and
`write_report(result, path)`.
"""
