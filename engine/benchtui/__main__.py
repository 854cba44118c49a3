from benchtui.cli.main import main

main()
