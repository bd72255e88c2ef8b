"""Each profile allows something, denies something, and never widens."""

import secrets

import pytest
from services.postgres import query

pytestmark = pytest.mark.sanitized


def explicit(app, **grants):
    grants = {f"{app.role}.{table}": privileges for table, privileges in grants.items()}
    app.configure(rules=[{"variable": "DATABASE_URL", "privileges": {"grants": grants}}])


def test_workload_keeps_the_work_and_covers_future_tables(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    app.sql("ALTER ROLE {role} CREATEDB")
    app.query("""
        CREATE FUNCTION double(x int) RETURNS int LANGUAGE sql RETURN 2 * x;
        REVOKE ALL ON FUNCTION double FROM PUBLIC;
        CREATE VIEW notes AS SELECT note FROM items;
        GRANT SELECT ON notes TO PUBLIC""")
    credential = app.rotate()
    assert "can no longer create databases" in credential["privileges"]["dropped"]
    app.sql("SET ROLE {role}; CREATE TABLE later (id serial, x int)")
    app.sql("REVOKE SELECT ON {role}.notes FROM PUBLIC")
    for allowed in [
        "SELECT double(1) FROM notes",
        "UPDATE items SET note = ''",
        "DELETE FROM items",
        "INSERT INTO later (x) VALUES (1)",
    ]:
        assert app.may(allowed), allowed
    for denied in [
        "TRUNCATE items",
        "ALTER TABLE items ADD x int",
        "CREATE TABLE more (x int)",
        "CREATE DATABASE more",
        f"SET ROLE {app.role}",
    ]:
        assert not app.may(denied), denied

    group = app.query("SELECT current_user")[0][0]
    again = app.rotate()["privileges"]
    assert (again["profile"], again["applied"], again["dropped"]) == ("workload", True, [])
    assert app.family == sorted([app.role, group, app.user])


def test_read_only_stays_so_until_original_is_asked_for(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    app.rotate()
    for profile in ["read-only", "workload", "keep"]:
        assert app.rotate("--privileges", profile)["privileges"]["applied"]
        assert app.may("SELECT * FROM items")
        assert not app.may("DELETE FROM items")
        assert len(app.family) == 3
    app.rotate("--privileges", "original")
    assert app.may("DROP TABLE items")
    assert not app.may("CREATE ROLE x")
    assert app.family == [app.role, app.user]


def test_explicit_grants(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    app.query("""
        CREATE TABLE other (x int);
        CREATE SEQUENCE numbers; CREATE TABLE orders (x int DEFAULT nextval('numbers'))""")
    explicit(app, items=["select", "insert"], orders=["insert"])
    assert app.rotate()["privileges"]["applied"]
    assert app.may("INSERT INTO orders DEFAULT VALUES")
    assert app.may("INSERT INTO items (note) VALUES ('x') RETURNING id")
    assert not app.may("DELETE FROM items") and not app.may("SELECT * FROM other")

    explicit(app, items=["delete"])
    credential = app.rotate(expect=3)
    assert "DELETE on" in str(credential["warnings"]) and not credential["privileges"]["applied"]
    assert not app.may("DELETE FROM items")

    explicit(app, items=["select; DROP TABLE x"])
    app.leak()
    assert "table privileges" in app.turned_away()


def test_a_grantee_is_never_widened(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    owner, team = f"owner_{secrets.token_hex(4)}", f"team_{secrets.token_hex(4)}"
    (owner_url,) = any_postgres.create_roles([owner])
    app.sql(f"CREATE ROLE {team}; GRANT {team} TO {{role}}")
    query(
        owner_url,
        f"""CREATE TABLE hidden (x int); GRANT USAGE ON SCHEMA {owner} TO {team};
        GRANT SELECT, UPDATE (note) ON items TO {team};
        ALTER DEFAULT PRIVILEGES IN SCHEMA {owner} GRANT SELECT ON TABLES TO {team}""",
    )
    privileges = app.rotate("--privileges", "workload")["privileges"]
    assert (privileges["profile"], privileges["applied"]) == ("workload", True)
    assert f"is no longer a member of {team}" in privileges["dropped"]
    query(owner_url, "CREATE TABLE later (x int)")
    assert app.may(f"UPDATE {owner}.items SET note = ''") and app.may(f"TABLE {owner}.later")
    for denied in ["UPDATE {}.items SET id = 5", "TABLE {}.hidden", "DELETE FROM {}.later"]:
        assert not app.may(denied.format(owner)), denied


def test_rights_in_another_database_come_along(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    second = postgres18_limited.database()
    app.sql(f"ALTER DATABASE {second} OWNER TO {{role}}")
    query(app.first.replace("appdb", second), "CREATE TABLE public.there (x int)")
    app.sql(f"REVOKE CONNECT ON DATABASE {second} FROM PUBLIC")
    app.sql(f"GRANT CONNECT ON DATABASE {second} TO credturn")
    assert f"can no longer alter or drop database {second}" in app.rotate()["privileges"]["dropped"]
    assert query(app.url.replace("appdb", second), "INSERT INTO there VALUES (1) RETURNING x")


def test_rights_that_no_group_is_given_are_listed_and_lost(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql(
        """CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s1 FOREIGN DATA WRAPPER w;
        CREATE SERVER s2 FOREIGN DATA WRAPPER w; GRANT USAGE ON FOREIGN SERVER s1, s2 TO {role};
        GRANT ALTER SYSTEM ON PARAMETER archive_command TO {role}"""
    )
    may_alter = "SELECT has_parameter_privilege('archive_command', 'ALTER SYSTEM')"
    assert app.query(may_alter) == [(True,)]
    dropped = app.rotate()["privileges"]["dropped"]
    assert "loses its rights on parameter archive_command" in dropped
    assert "loses its rights on server s1 and 1 more" in dropped
    assert app.query(may_alter) == [(False,)]


def test_a_membership_that_the_login_granted_is_not_one_of_its_rights(
    postgres_app, postgres18_limited
):
    app = postgres_app(postgres18_limited)
    team, member = f"{app.role}_team", f"{app.role}_member"
    app.sql(f"CREATE ROLE {team}; CREATE ROLE {member}; GRANT {team} TO {{role}} WITH ADMIN TRUE")
    app.sql(f"GRANT {team} TO {member} GRANTED BY {{role}}")
    dropped = app.rotate()["privileges"]["dropped"]
    assert "can no longer grant roles to others" in dropped
    assert not [loss for loss in dropped if "membership" in loss]


def test_a_reader_of_all_data_stays_one(postgres_app, postgres):
    database = postgres.database()
    app = postgres_app(postgres, database=database)
    app.sql("CREATE TABLE public.theirs (x int); GRANT pg_read_all_data, pg_monitor TO {role}")
    app.rotate()
    app.sql("CREATE TABLE public.later (x int)")
    assert app.may("TABLE later")
    dropped = app.rotate("--privileges", "workload")["privileges"]["dropped"]
    assert "is no longer a member of pg_monitor" in dropped
    assert "has the rights of pg_read_all_data on present tables alone" in str(dropped)
    assert app.may("TABLE theirs") and not app.may("DELETE FROM theirs")


def test_grants_changed_between_rotations_count_under_keep(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("CREATE TABLE {role}.a (x int); CREATE TABLE {role}.b (x int)")
    app.sql("GRANT SELECT ON {role}.a TO {role}")
    app.rotate("--privileges", "keep")
    app.sql("REVOKE SELECT ON {role}.a FROM {role}; GRANT SELECT ON {role}.b TO {role}")
    app.rotate("--privileges", "keep")
    assert app.may("TABLE b") and not app.may("TABLE a")


@pytest.mark.parametrize(
    "policy, profile, same_name",
    [
        ("USING (id = 1)", "workload", False),
        ("TO {role} USING (id = 1)", "keep", False),
        ("USING (note = current_user)", "keep", False),
        ("USING (note = session_user)", "keep", True),
    ],
)
def test_row_level_security_shows_the_same_rows(
    postgres_app, postgres18_limited, policy, profile, same_name
):
    app = postgres_app(postgres18_limited)
    app.sql(f"""
        UPDATE {{role}}.items SET note = '{app.role}'; INSERT INTO {{role}}.items VALUES (2, '');
        ALTER TABLE {{role}}.items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY mine ON {{role}}.items {policy}""")
    assert app.rotate()["privileges"]["profile"] == profile
    assert app.query("SELECT id FROM items") == [(1,)]
    assert (app.user == app.role) == same_name


@pytest.mark.parametrize(
    "setup, reason",
    [
        ("ALTER TABLE {role}.items ENABLE ROW LEVEL SECURITY", "row-level security"),
        ("SET ROLE {role}; SELECT lo_create(0)", "large objects"),
        ("SELECT lo_create(7001); GRANT SELECT ON LARGE OBJECT 7001 TO {role}", "large objects"),
        ("CREATE TABLE {role}.t (x int); GRANT SELECT ON {role}.t TO {role}", "cannot grant"),
        ("ALTER ROLE {role} NOINHERIT; CREATE ROLE web_anon ROLE {role}", "SET ROLE"),
    ],
)
def test_rights_that_cannot_be_narrowed_safely_are_kept(
    postgres_app, postgres_limited, setup, reason
):
    app = postgres_app(postgres_limited)
    app.sql(setup)
    privileges = app.rotate()["privileges"]
    assert privileges["profile"] == "keep" and reason in str(privileges["kept"])
    assert app.query("SELECT note FROM items") == [("first",)]


def test_a_named_profile_that_cannot_be_applied_is_open(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("ALTER TABLE {role}.items ENABLE ROW LEVEL SECURITY")
    credential = app.rotate("--privileges", "read-only", expect=3)
    assert not credential["privileges"]["applied"]
    assert "row-level security" in str(credential["warnings"])
    assert app.query("UPDATE items SET note = '' RETURNING id") == [(1,)]
    app.ack()


def test_read_only_is_not_applied_while_everyone_may_write(postgres_app, postgres):
    app = postgres_app(postgres)
    app.query("GRANT DELETE ON items TO PUBLIC")
    credential = app.rotate("--privileges", "read-only", expect=3)
    assert not credential["privileges"]["applied"] and "PUBLIC" in str(credential["warnings"])
    assert app.may("DELETE FROM items")


def test_read_only_is_not_applied_while_everyone_may_create(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited, database=postgres_limited.database())
    app.sql("GRANT CREATE ON SCHEMA public TO PUBLIC")
    app.rotate()
    credential = app.rotate("--privileges", "read-only", expect=3)
    assert not credential["privileges"]["applied"] and app.may("CREATE TABLE public.x ()")
    app.sql("DROP TABLE public.x; " + " ".join(credential["warnings"]).split("run: ")[1])
    app.ack()
    assert app.rotate("--privileges", "read-only")["privileges"]["applied"]
    assert not app.may("CREATE TABLE public.x ()")


def test_a_login_that_acts_as_a_group_goes_on_doing_so(postgres_app, postgres):
    app = postgres_app(postgres)
    login = f"login_{secrets.token_hex(4)}"
    (url,) = postgres.create_roles([login], tables=False)
    app.sql(f"ALTER ROLE {login} NOINHERIT; GRANT {{role}} TO {login}")
    app.sql(f"ALTER ROLE {login} SET role = {{role}}")
    app.deploy(url)
    assert f"the login {app.role} a password" in str(app.rotate(expect=3)["open_work"])
    app.ack()
    assert app.may("TABLE items") and not app.may("DROP TABLE items")
    app.rotate("--privileges", "original")
    assert app.query("SELECT current_user") == [(app.role,)]


def test_a_role_that_the_login_cannot_become_is_not_acted_as(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    other = f"other_{secrets.token_hex(4)}"
    postgres18_limited.create_roles([other])
    app.sql(f"GRANT {other} TO {{role}} WITH INHERIT FALSE, SET FALSE")
    app.query(f"ALTER ROLE {app.role} SET role = {other}")
    assert not app.may(f"TABLE {other}.items")
    app.rotate()
    assert app.may("TABLE items") and not app.may(f"TABLE {other}.items")


def test_a_membership_keeps_its_options(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    other = f"other_{secrets.token_hex(4)}"
    postgres18_limited.create_roles([other])
    app.rotate("--privileges", "keep")
    app.sql(f"GRANT {other} TO {app.user} WITH INHERIT FALSE, SET FALSE")
    app.rotate("--privileges", "keep")
    assert app.may("TABLE items") and not app.may(f"SET ROLE {other}")
    assert not app.may(f"SET ROLE NONE; TABLE {other}.items")


def test_a_group_that_owns_a_view_keeps_what_the_view_needs(postgres_app, postgres):
    app = postgres_app(postgres)
    app.rotate()
    ((group,),) = app.query("SELECT current_user")
    app.sql(f"GRANT CREATE ON SCHEMA {{role}} TO {group}")
    app.query("CREATE VIEW notes AS SELECT note FROM items")
    assert f'role "{group}" stays' in " ".join(app.rotate()["warnings"])
    assert app.query("TABLE notes") == [("first",)]


def test_a_policy_that_restricts_only_deletes_is_not_escaped(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("""
        CREATE TABLE public.jobs AS SELECT 1 AS id; GRANT DELETE ON jobs TO {role};
        ALTER TABLE jobs ENABLE ROW LEVEL SECURITY; CREATE POLICY everyone ON jobs USING (true);
        CREATE POLICY spared ON jobs AS RESTRICTIVE TO {role} USING (id > 1)""")
    app.rotate()
    app.query("DELETE FROM jobs")
    assert app.sql("TABLE jobs") == [(1,)]
