"""`python -m patency`"""

from patency.cli.main import main

main()
