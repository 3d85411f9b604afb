from heteromed.cli import main

main(prog_name="heteromed")
