"""Brings what earlier releases stored to today's form. No other module knows that there were other formats.

The record has the collection's format. Notions need no step so far: each format only added optional parts.
Points are never migrated. What one lacks is read from its file at the next ingest.
"""

from hvdb.schema.document import Fields


def _record_1_to_2(record: Fields) -> Fields:
    """Each asset was one point. Unless the record says otherwise, all were photos, embedded in fp32."""
    return {"precision": "fp32", "videos": False, "has_parts": False} | record


def _record_2_to_3(record: Fields) -> Fields:
    """Format 2 itself meant that assets may have several parts."""
    return {"has_parts": True, "attachment": record.get("adoption")} | record


RECORD_MIGRATIONS = (_record_1_to_2, _record_2_to_3)  # the Nth takes format N
