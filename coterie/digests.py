"""The digest by which a store names files and recognises content. It must not change."""

import hashlib


def compute_digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
