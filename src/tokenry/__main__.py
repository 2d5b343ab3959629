from tokenry.cli import main

main()
