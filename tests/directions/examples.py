"""One example of each kind of direction. Both tables are model-authored."""

from pathlib import Path

from rxlucid.core.knowledge import read_rows

# Locale, source, label, and for each step "sequence: dose x doses a day x days".
READ = [tuple(row.values()) for row in read_rows(Path(__file__).with_name("read.tsv"))]
# Locale, source, the cause, and words that the problem has to name.
STOPPED = [tuple(row.values()) for row in read_rows(Path(__file__).with_name("stopped.tsv"))]
