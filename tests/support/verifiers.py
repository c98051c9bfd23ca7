"""Writes job submission verifiers."""


def write_verifier(path, on_verify, on_start=":", shell="/bin/sh"):
    path.write_text(f"""#!{shell}
jsv_on_start() {{
{on_start}
}}
jsv_on_verify() {{
{on_verify}
}}
. "$SGE_ROOT/util/resources/jsv/jsv_include.sh"
jsv_main
""")
    path.chmod(0o755)
    return path
