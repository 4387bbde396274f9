from fechner.cli import main

main()
