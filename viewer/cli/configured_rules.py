"""The rules of a command that reads logs once."""

from argparse import Namespace

from viewer.cli.configuration import Config, config_file
from viewer.rules.loader import load_rules
from viewer.rules.own_files import OwnFiles
from viewer.rules.rules import RuleSet


def load_configured_rules(config: Config, arguments: Namespace) -> RuleSet:
    return load_rules(config.rules, config.rules_folder, OwnFiles(config_file(arguments.config), config.state_folder))
