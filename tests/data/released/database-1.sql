-- A dump of a database in format 1, with two sessions. Every release must read it, so never record it again.
CREATE SCHEMA session_viewer;
CREATE TABLE session_viewer.changes (
    machine uuid NOT NULL,
    file bigint NOT NULL,
    number bigint NOT NULL,
    generation bigint NOT NULL,
    "position" bigint,
    message bytea NOT NULL,
    CONSTRAINT changes_message_check CHECK ((octet_length(message) <= 33554432))
);
ALTER TABLE ONLY session_viewer.changes ALTER COLUMN message SET STORAGE EXTERNAL;
CREATE TABLE session_viewer.files (
    machine uuid NOT NULL,
    id bigint NOT NULL,
    head bigint NOT NULL,
    path text NOT NULL,
    identity text,
    generation bigint NOT NULL,
    size bigint NOT NULL,
    checksum bigint NOT NULL,
    stamp text NOT NULL,
    modified timestamp with time zone NOT NULL,
    deleted boolean DEFAULT false NOT NULL,
    CONSTRAINT files_checksum_check CHECK (((checksum >= 0) AND (checksum <= '4294967295'::bigint))),
    CONSTRAINT files_generation_check CHECK ((generation >= 0)),
    CONSTRAINT files_identity_check CHECK ((length(identity) <= 255)),
    CONSTRAINT files_modified_check CHECK (((modified >= '1900-01-01 00:00:00+00'::timestamp with time zone) AND (modified <= '3000-01-01 00:00:00+00'::timestamp with time zone))),
    CONSTRAINT files_path_check CHECK ((length(path) <= 16384)),
    CONSTRAINT files_size_check CHECK ((size >= 0)),
    CONSTRAINT files_stamp_check CHECK ((length(stamp) <= 8192))
);
CREATE VIEW session_viewer.format AS
 SELECT 1 AS version;
CREATE TABLE session_viewer.machines (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    owner name DEFAULT CURRENT_USER NOT NULL,
    sender uuid NOT NULL,
    host text NOT NULL,
    state text DEFAULT 'running'::text NOT NULL,
    seen timestamp with time zone DEFAULT now() NOT NULL,
    clock_ahead bigint DEFAULT 0 NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    removals bigint DEFAULT 0 NOT NULL,
    status bytea,
    status_number bigint DEFAULT 0 NOT NULL,
    CONSTRAINT machines_host_check CHECK ((length(host) <= 255)),
    CONSTRAINT machines_name_check CHECK (((name ~ '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$'::text) AND (lower(name) <> 'local'::text))),
    CONSTRAINT machines_seen_check CHECK (((seen >= '2000-01-01 00:00:00+00'::timestamp with time zone) AND (seen <= '3000-01-01 00:00:00+00'::timestamp with time zone))),
    CONSTRAINT machines_state_check CHECK ((state = ANY (ARRAY['running'::text, 'stopped'::text, 'finished'::text]))),
    CONSTRAINT machines_status_check CHECK ((octet_length(status) <= 33554432))
)
WITH (fillfactor='50');
CREATE TABLE session_viewer.row_groups (
    machine uuid NOT NULL,
    file bigint NOT NULL,
    name text NOT NULL,
    number bigint NOT NULL,
    checksum bigint,
    CONSTRAINT row_groups_checksum_check CHECK (((checksum >= 0) AND (checksum <= '4294967295'::bigint)))
);
INSERT INTO session_viewer.changes VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 1, 1, 1798515956807261, 8499910209017519821, '\x28b52ffd64e000750b0036d64f38504b930730b30866106244216dd488f0bb3b006336f897f2b37bbf9b748d51ed26aa95ce8a0167f6d06d5bae90c8965bda5a6218d014b2013f0040003e001af74a7d7e8705296bde8080949142682385dc6d31cada1ad3c6e6380c6cb299d5dd579707bad1ae6edca1a5654f7d293011f5ba2936ffdeb5f21b42a74c02554ed0f353754f4be7bbd655eb687b4d431b943336d7b0b435773a0ae7b4b8aad85a30ea79c5d6c3584440c486daaba528faf37b756581030c1334400014123990a429167154ce7f626bf15caa773d2ce31a416ff1018eb78ef8f2a0346481408c9135e6fcb902c73c0cf33c87e0310d326d3ee6eda976fe13ee6c2d2429343af99ce9b8281de924751ab75cf396a391c2f7e00405101e3818c82021c400099e19d8c7175b3d5de830e9113e4c157f401f4115024824ec257c575d99d1f3f7ac031000b9a12fb82f50648141db69be261cce40521d62b562d6d0dd6a39aecb3061adacd0702a7b666c6bdbc2666ccb0531');
INSERT INTO session_viewer.changes VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 3, 3, 1, NULL, '\x28b52ffd641001b50b00b6d54c387035ce017c707570172fac62e0f374ebb6c50cfaeae14db485df8024c94576b712114c2445440d0211025062ede72624d45c26ffbae682b43c003f003e00ad55f3350f57b39fb7b9be08b8752bed1b7135736f5f4cf1c1dba5ca5ab45529d7b64a945a451035f2ab6a92dd5e4a4880fdb4199fd49b695bf98c442cb972ebd3be99c510b3642b638b64b65c380795814be7098051443c0a00cfb5f7b59fc276f55e9acdd6b98436460778d3ceeca6d2120118e7b64eabf4fb0206d4e55b01cce3798f8883118134a60624f298245bfdb32f658819628c8b18658c929a16a8183162e4a02205230827adc0925bfbec19625b319724b74ea4130ae0828ee7e079dc3eabf9d3821372080ce553fa99f1d73648f6bfd332e479106881927bcb9e21c4b7bd63586f5fd3bd3786f8e3600710343a011900f356f14a00700406d96be0050b841a18ca1046f66f70c68db505b3463356ff9c40f97c38620b041259e1d891eb4865652d28049c0532e9591a2ecbb1287aa4b2e8e0');
INSERT INTO session_viewer.changes VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 3, 4, 1, 4960455452545338182, '\x28b52ffd24edc50500b20a282b80276e9081a90d88260a8f3024c2034c4483708c4b59728546483a45f6e74678c65da790dd3f8747d6f4ff316116f8e0c2c46738e7142332110a3c181325c356e65f504c44043c24480040fc6d68d7a752b70e972578697634b1efd9155f554b0a080c06df9323f3b5b85eb3a4fa36d4f094f2d9d471bdfef723cf35dfdf1c8a34f5791b7b2b70e778fc78c8a7866d6e03599425b6b2478fe57dac7195ad83070037141ce53d0828dcf833bf9e05e3f2398b5206d7288aeb');
INSERT INTO session_viewer.changes VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 1, 6, 1798515956807261, -165243450560536427, '\x28b52ffd64c501750f00361f6839604dd206c0855c60c1541d7420a8715ba900289cc60ed92249cd484ad2364837c92d53c2c80deb0a6d0611a195ddddeb684e3bed6c56e0b03a5d0052005600da976ad6ba1021e1c1b75b0c01121ff6eb7b730645840d153ad409001a3843db298f1f826182b3866040ca4821b4915677598cd2d9336d640cd32093cb74779f3f2cf2c36e661a92270f29da8f031b91ed1286c52f499ef192848d3121097086b47eede0b5a6b5e63906af31d8d87ced49916ffd11b4a7a5f35debdc3acadeb25006e58ccc3d96b2e54e4761838d9fe212f3ea7507ad3ff8b0f694896cc2bfcc529773ce69a1695acab136f6ad211d79eba51c149545f9ed0a966a2c7e3f50cddaf837ce75ebdfecede4933a799ba3a7b9853efa506fef6e61eabbf1d6eb4f7cda026975203a5a1710d7faa3a51caf277e55b330e491fa165aa0212947f44342c9158f8a1a4fc6b7cc28992919e9246516a798b928472385efc10d0b08341408c181c288011a1a3bf6a10bd91c6598708b008868d292fa917a2140a552d9535ecad19a73ec47aad7a51c50354be397e4edec49c213a64cdbb1f857d6fe14470a1d00b9a10f985428393b1954b75cadf0d80a27ecb031362bcd0215436cd7afc13c55a609f6e16d30062b1cce40521d82150596802e84f322981be2088497559953636943d438716f3cc051077485ce');
INSERT INTO session_viewer.files VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 3, 4, '/tmp/logs-of-box/opencode/opencode.db/ses_000000001.opencode.session-records', 'e18155c79e27e2e4', 1, 0, 0, '375125797 6000 1798515893700000000 1798515893700000000', '2026-12-29 03:44:53.694568+00', false);
INSERT INTO session_viewer.files VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 1, 6, '/tmp/logs-of-box/a2f1a675-3099-4d6b-a544-f1c84d338455.jsonl', '86efbd280c5c2b84', 1798515956807261, 769, 421671174, '2238481 769 1798515956954672452 1798515956954672452', '2026-12-29 03:45:56.946839+00', false);
INSERT INTO session_viewer.machines VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 'box', 'sessions_owner', 'b7354434-33ab-43f9-845d-b76966a387f5', 'box', 'finished', '2026-12-29 03:45:57.342492+00', 0, 7, 0, '\x28b52ffd242739010084a474797065a6737461747573a870726573656e636580a6756e7265616480a6626568696e64c2c1195a34', 7);
INSERT INTO session_viewer.row_groups VALUES ('7b9f086f-b608-4d44-aac6-dacc22947075', 3, 'records', 0, 4246793870);
ALTER TABLE ONLY session_viewer.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (machine, file, number);
ALTER TABLE ONLY session_viewer.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (machine, id);
ALTER TABLE ONLY session_viewer.machines
    ADD CONSTRAINT machines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY session_viewer.row_groups
    ADD CONSTRAINT row_groups_pkey PRIMARY KEY (machine, file, name, number);
CREATE INDEX files_by_head ON session_viewer.files USING btree (machine, head);
CREATE INDEX files_by_identity ON session_viewer.files USING btree (machine, identity);
CREATE UNIQUE INDEX machines_by_name ON session_viewer.machines USING btree (lower(name));
ALTER TABLE ONLY session_viewer.changes
    ADD CONSTRAINT changes_machine_file_fkey FOREIGN KEY (machine, file) REFERENCES session_viewer.files(machine, id) ON DELETE CASCADE;
ALTER TABLE ONLY session_viewer.files
    ADD CONSTRAINT files_machine_fkey FOREIGN KEY (machine) REFERENCES session_viewer.machines(id) ON DELETE CASCADE;
ALTER TABLE ONLY session_viewer.row_groups
    ADD CONSTRAINT row_groups_machine_file_fkey FOREIGN KEY (machine, file) REFERENCES session_viewer.files(machine, id) ON DELETE CASCADE;
ALTER TABLE session_viewer.changes ENABLE ROW LEVEL SECURITY;
ALTER TABLE session_viewer.files ENABLE ROW LEVEL SECURITY;
ALTER TABLE session_viewer.machines ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON session_viewer.changes USING ((( SELECT machines.owner
   FROM session_viewer.machines
  WHERE (machines.id = changes.machine)) = CURRENT_USER));
CREATE POLICY own ON session_viewer.files USING ((( SELECT machines.owner
   FROM session_viewer.machines
  WHERE (machines.id = files.machine)) = CURRENT_USER));
CREATE POLICY own ON session_viewer.machines USING ((owner = CURRENT_USER));
CREATE POLICY own ON session_viewer.row_groups USING ((( SELECT machines.owner
   FROM session_viewer.machines
  WHERE (machines.id = row_groups.machine)) = CURRENT_USER));
ALTER TABLE session_viewer.row_groups ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON session_viewer.changes FOR SELECT USING (( SELECT true
   FROM session_viewer.machines
  WHERE (machines.id = changes.machine)));
CREATE POLICY visible ON session_viewer.files FOR SELECT USING (( SELECT true
   FROM session_viewer.machines
  WHERE (machines.id = files.machine)));
