from crabmap.cli import main

main()
