"""`session-viewer review`."""

from argparse import Namespace

from viewer.cli.configuration import load_config
from viewer.cli.configured_rules import load_configured_rules
from viewer.cli.reading import choose_session, read_once
from viewer.cli.terminal import as_json, say, warn
from viewer.errors import InputError
from viewer.export.review import review_markdown
from viewer.hits.evaluate import Evaluator
from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.render.secrets import masking, masks_for
from viewer.review.report import review_of
from viewer.review.scope import scope_of
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.store.store import Store
from viewer.web.schemas.review import ReviewJson


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    kept_folder = KeptFolder(config.state_folder)
    evaluator = Evaluator(load_configured_rules(config, arguments), config.history)
    with read_once([arguments.path], evaluator, kept_folder) as store:
        session = choose_session(store, arguments.session)
        places = kept_folder.with_copies(roots_for([arguments.path], kept_folder, families=True))
        review = review_of(store, scope_of(store, session, _turn(store, session, arguments.turn)), places)
        if arguments.json:
            say(as_json(ReviewJson.of_review(review).as_dict()))
        else:
            with masking(lambda: masks_for(store, session.id)):
                say(review_markdown(review, diffs=arguments.diff).rstrip("\n"))
    if arguments.require_tests and not review.tests.passed_after_last_edit:
        warn(f"tests did not pass after the last edit ({review.tests})")
        return 1
    return 0


def _turn(store: Store, session: Session, wanted: str) -> Block | None:
    if not wanted:
        return None
    block = (
        store.blocks.at_order(session.id, session.last_order)
        if wanted == "last"
        else store.blocks.get(session.id, wanted)
    )
    if block is None:
        raise InputError(f"the session has no block {wanted}")
    return block
