"""The members of a committee: taggers, neural models, term lists, programs and files."""

from vermeil.members.protocol import (
    Member,
    fingerprint,
    gives_candidates,
    is_slow,
    learns,
    word_vectors,
)
from vermeil.members.running import run_member
from vermeil.members.specs import member_from

__all__ = [
    "Member",
    "fingerprint",
    "gives_candidates",
    "is_slow",
    "learns",
    "member_from",
    "run_member",
    "word_vectors",
]
