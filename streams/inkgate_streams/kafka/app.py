"""One stage as a Faust app: its topics, its table and its agent.

Each agent has an app, and so a consumer group, of its own. Any worker can then run any of them.
"""

from faust.types import StreamT

from inkgate_schemas.topics import CHANGELOGS
from inkgate_streams.kafka.inbox import Fold
from inkgate_streams.kafka.resources import Resources
from inkgate_streams.kafka.table import FencedTable, table_folder
from inkgate_streams.kafka.transport import FoldingApp, FoldSchema, Tables
from inkgate_streams.kafka.writer import Writer
from inkgate_streams.stages.wiring import Stage


def build_app(stage: Stage, resources: Resources, writer: Writer) -> FoldingApp:
    """Wire a stage to Faust."""
    prefix, settings = resources.connection.prefix, resources.settings
    app = FoldingApp(
        f"{prefix}.{stage.name}",
        datadir=table_folder(settings.data_dir, prefix, stage),
        Table=FencedTable,
        TableManager=Tables,
        broker_session_timeout=settings.session_timeout_s,
        broker_commit_interval=1,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        # It would serve every table to anyone, on all interfaces.
        web_enabled=False,
    )
    names = [topic.under(prefix) for topic in stage.inputs]
    inputs = app.topic(*names, schema=FoldSchema(), acks=False)
    changelog = app.topic(CHANGELOGS[stage.name].under(prefix))
    table = app.Table(
        stage.name, changelog_topic=changelog, stage=stage, resources=resources, writer=writer
    )
    assert isinstance(table, FencedTable)
    app.table = table

    @app.agent(inputs, name=stage.name)
    async def agent(folds: StreamT[Fold]) -> None:
        with resources.ending_on_error():
            async for fold in folds:
                await table.process(fold)

    return app
