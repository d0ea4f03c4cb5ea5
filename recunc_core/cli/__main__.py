from recunc_core.cli import main

main()
