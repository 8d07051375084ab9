# Where a study keeps its data: a folder, or any fsspec URL.
root: data
