from taskbound.cli import main

main()
