"""PyHealth loads the same MIMIC-III tables and builds a sample for each stay. Runs in its own environment."""

import json
import sys
import tempfile
import time

import polars as pl
from pyhealth.datasets import MIMIC3Dataset
from pyhealth.tasks import BaseTask


class DiagnosesFromFindings(BaseTask):
    task_name = "diagnoses_from_findings"
    input_schema = {"labs": "sequence", "drugs": "sequence", "procedures": "sequence"}  # noqa: RUF012
    output_schema = {"diagnoses": "multilabel"}  # noqa: RUF012

    def __call__(self, patient):
        def by_stay(table, code):
            rows = patient.get_events(event_type=table, return_df=True)
            if table == "labevents":
                # PyHealth keeps no stay for a lab, so it goes to the last admission before it.
                stays = patient.get_events(event_type="admissions", return_df=True)
                stays = stays.select("timestamp", pl.col("admissions/hadm_id").alias("labevents/hadm_id"))
                rows = rows.sort("timestamp").join_asof(stays.sort("timestamp"), on="timestamp")
            codes = rows.select(stay=f"{table}/hadm_id", code=code).drop_nulls().unique()
            return dict(codes.group_by("stay").agg("code").rows())

        flagged = pl.col("labevents/itemid") + pl.col("labevents/flag").fill_null("")
        lists = {
            "labs": by_stay("labevents", flagged),
            "drugs": by_stay("prescriptions", "prescriptions/drug"),
            "procedures": by_stay("procedures_icd", "procedures_icd/icd9_code"),
            "diagnoses": by_stay("diagnoses_icd", "diagnoses_icd/icd9_code"),
        }
        return [
            {
                "patient_id": patient.patient_id,
                **{name: codes.get(stay, ["none"]) for name, codes in lists.items()},
            }
            for stay in lists["diagnoses"]
        ]


if __name__ == "__main__":
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as cache:
        tables = ["labevents", "prescriptions", "procedures_icd", "diagnoses_icd"]
        dataset = MIMIC3Dataset(root=sys.argv[1], tables=tables, cache_dir=cache, num_workers=2)
        samples = dataset.set_task(DiagnosesFromFindings(), num_workers=2)
        print("\n" + json.dumps({"seconds": time.perf_counter() - started, "stays": len(samples)}))
