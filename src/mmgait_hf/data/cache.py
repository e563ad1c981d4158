"""Bringing named Parquet files into the cache of `datasets`, whose own loaders take every path for a pattern or URL."""

from collections.abc import Iterator, Sequence
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from datasets.table import table_cast


class _ParquetFiles(datasets.ArrowBasedBuilder):
    files: Sequence[str]

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo()

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator("train")]

    def _generate_tables(self) -> Iterator[tuple[str, pa.Table]]:
        for file in self.files:
            with pa.OSFile(file) as source, pq.ParquetFile(source, page_checksum_verification=True) as parquet:
                for group in range(parquet.num_row_groups):
                    yield f"{file} {group}", table_cast(parquet.read_row_group(group), self.info.features.arrow_schema)


def cache_files(files: dict[str, float], features: datasets.Features) -> datasets.Dataset:
    """The rows of these files, memory-mapped. Each comes with the time of its last change, which renews the cache."""
    name = xxhash.xxh3_128_hexdigest(ascii(files).encode())
    builder = _ParquetFiles(dataset_name="mmgait", config_name=name, features=features)
    builder.files = list(files)
    builder.download_and_prepare()
    return builder.as_dataset("train", in_memory=False)
