"""Reading and writing the files that users name."""

from eks_spot.files.documents import json_documents, parse_json, read_document, read_documents, read_json, read_pages
from eks_spot.files.text import read_text, reading, write_text
from eks_spot.model.times import parse_time, time_text

__all__ = [
    "json_documents",
    "parse_json",
    "parse_time",
    "read_document",
    "read_documents",
    "read_json",
    "read_pages",
    "read_text",
    "reading",
    "time_text",
    "write_text",
]
