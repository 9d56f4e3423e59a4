from hfmulti.cli import main

main(prog_name="hfmulti")
