from gpudesc.cli import main

main(prog_name="gpudesc")
