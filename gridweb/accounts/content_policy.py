"""What a page may load."""

# Style attributes size bars and place nodes. No script, stylesheet or handler may be inline.
POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src-attr 'unsafe-inline'; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
WITH_INLINE_STYLES = f"{POLICY}; style-src 'self' 'unsafe-inline'"  # for a library that writes its own
