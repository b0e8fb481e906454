from pitboard.cli.main import run

run()
