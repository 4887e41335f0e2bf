"""How the benchmarks print."""


def print_table(rows) -> None:
    """As Markdown, each row as it comes. A row maps headings to cells."""
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n" + "|---" * len(row) + "|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
    print()
