from dawn_cli.main import main

main()
