"""Keeps ArcadeDB's native image busy with writes and queries for SECONDS of CPU time."""

import os
import sys
import tempfile
import time

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    import arcadedb

    with arcadedb.create_database(os.path.join(folder, "shop")) as db:
        db.schema.create_vertex_type("Item")
        print("ready", flush=True)
        end = time.process_time() + float(sys.argv[1])
        while time.process_time() < end:
            with db.transaction():
                for n in range(100):
                    db.command("sql", "CREATE VERTEX Item SET name = ?, price = ?", f"item-{n}", n * 1.5)
            db.query("sql", "SELECT name, avg(price) FROM Item WHERE name LIKE '%1%' GROUP BY name").to_list()
            db.query("opencypher", "MATCH (i:Item) RETURN i.name ORDER BY i.price DESC LIMIT 5").to_list()
