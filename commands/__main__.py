"""`python -m commands`, with which `up` starts its worker under the same interpreter."""

from commands.main import main

main()
