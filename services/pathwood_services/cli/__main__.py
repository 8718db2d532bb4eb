from pathwood_services.cli.main import main

main(prog_name="pathwood")
