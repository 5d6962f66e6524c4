"""`python -m upstander.cli`, with which `up` starts its worker under the same interpreter."""

from upstander.cli.main import main

main()
