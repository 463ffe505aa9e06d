"""Rebuild records/data/meds_schemas.tsv from the `meds` package, which rxlucid itself does not need.

pip install meds==0.4.1 && python tools/build_meds_schemas.py
"""

from base64 import b64encode
from pathlib import Path

import meds
import pyarrow as pa

TARGET = Path(__file__).parents[1] / "src" / "rxlucid" / "records" / "data" / "meds_schemas.tsv"
SCHEMAS = {
    "codes": meds.CodeMetadataSchema.schema(),
    "data": meds.DataSchema.schema().append(pa.field("visit_id", pa.int64())),
    "subject_splits": meds.SubjectSplitSchema.schema(),
}

if __name__ == "__main__":
    rows = (f"{name}\t{b64encode(schema.serialize()).decode()}\n" for name, schema in SCHEMAS.items())
    TARGET.write_text("table\tarrow_schema\n" + "".join(rows))
