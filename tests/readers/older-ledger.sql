PRAGMA application_id = 1346982978;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE calls (
    id TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, rank INTEGER, model TEXT,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, write_1h INTEGER, context INTEGER,
    epoch INTEGER, stop TEXT, effort TEXT, fast INTEGER, us_only INTEGER, request_id TEXT, miss_reason TEXT,
    version TEXT, counts INTEGER, horizon REAL
, branch TEXT NOT NULL DEFAULT '', searches INTEGER NOT NULL DEFAULT 0, stated_usd REAL NOT NULL DEFAULT 0, log INTEGER NOT NULL DEFAULT 0, tool_count INTEGER NOT NULL DEFAULT 0, tools TEXT NOT NULL DEFAULT '');
INSERT INTO "calls" VALUES('opencode:msg_2c4213254001qq4jni8GvtO4Kn','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586839.636,0,'claude-sonnet-4-5',358,83,5034,110,0,5502,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0042417,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c421377c0019jTPpShTDAzxDb','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586840.956,0,'claude-sonnet-4-5',207,134,9293,259,0,9759,0,'end_turn','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.00639015,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c4213fd3001ymQnIbHzR7Plu6','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586843.091,0,'chat-model',244,125,10523,0,0,10767,0,'end_turn','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0019213,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c421346e001HWHRRIICnEnqfy','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586840.174,0,'claude-sonnet-4-5',468,114,6982,113,0,7563,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.00563235,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c42135b8001rJ7AnKtUNALB3D','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586840.505,0,'claude-sonnet-4-5',466,129,7099,184,0,7749,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0061527,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c4213e980015U0V4b9aU9QoqY','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586842.776,0,'chat-model',399,197,9716,0,0,10115,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0023556,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c421338a001WMqoLQrBNaxrlP','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586839.946,0,'claude-sonnet-4-5',732,152,6141,188,0,7061,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0070233,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c4214ce9001sQemG9tsU9JeqI','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586846.441,0,'chat-model',487,180,11358,0,0,11845,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0025928,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c4214d76001Sa4eNhlDKBpy5m','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586846.582,0,'chat-model',889,110,11534,0,0,12423,0,'end_turn','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0026774,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c421756f0015Hmgp2ggJI2izu','ses_d3bdecdfaffeHQoxx66VW52Z7P','side:compaction',1798586856.815,0,'chat-model',850,172,12141,0,0,12991,0,'end_turn','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0029241,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c4213699001Ov2S9XixbH9MIg','ses_d3bdecdfaffeHQoxx66VW52Z7P','ses_d3bdeca32ffeI5GQ9GlsEvXyj2',1798586840.729,0,'claude-sonnet-4-5',684,131,8545,380,0,9609,0,'end_turn','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0080055,1,0,'');
INSERT INTO "calls" VALUES('opencode:msg_2c42135f5001ljZzKApfzRhU3A','ses_d3bdecdfaffeHQoxx66VW52Z7P','ses_d3bdeca32ffeI5GQ9GlsEvXyj2',1798586840.565,0,'claude-sonnet-4-5',496,155,7544,272,0,8312,0,'tool_use','',0,0,'','','1.1.34',1,1.79858722388532233241e+09,'',0,0.0070962,1,0,'');
INSERT INTO "calls" VALUES('gemini:58e1700c-0aa7-4bf7-99c1-ba74400c7659','f1ae070e-7dcb-485a-ae9d-67c292602e76','',1798581564.885,0,'gemini-2.5-pro',4000,250,6000,0,0,10000,0,'end_turn','',0,0,'','','',1,1798581568.885,'',0,0.0,2,0,'');
INSERT INTO "calls" VALUES('gemini:1167d6aa-ade8-4918-b368-898e3b1cc102','f1ae070e-7dcb-485a-ae9d-67c292602e76','',1798581568.885,0,'gemini-2.5-pro',4000,250,6000,0,0,10000,0,'end_turn','',0,0,'','','',1,1798581568.885,'',0,0.0,2,0,'');
INSERT INTO "calls" VALUES('gemini:b662c881-15e6-4ff0-b57c-ddebebc3b324','2b013b4d-7018-457a-b944-b4b2a3250aff','',1798581560.039,0,'gemini-2.5-pro',4000,250,6000,0,0,10000,0,'end_turn','',0,0,'','','',1,1.7985869577967848778e+09,'',0,0.0,3,0,'');
INSERT INTO "calls" VALUES('copilot:00e3396a-1375-4be8-8235-52d1b94d4eda','8b5b9869-8db7-4adf-acab-d6a6fce055c1','',1798581558.299,0,'claude-sonnet-4.5',0,300,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798581572.299,'main',0,0.0,4,0,'');
INSERT INTO "calls" VALUES('copilot:015b6db9-89e2-471c-95af-fcde027bff1f','8b5b9869-8db7-4adf-acab-d6a6fce055c1','side:compaction',1798581562.299,0,'claude-sonnet-4.5',5000,300,15000,0,0,20000,0,'end_turn','',0,0,'','','1.0.60',1,1798581572.299,'main',0,0.0,4,0,'');
INSERT INTO "calls" VALUES('copilot:a0ffcba2-6c6f-4f83-8944-4d744bdeb6ad','8b5b9869-8db7-4adf-acab-d6a6fce055c1','',1798581568.299,0,'claude-sonnet-4.5',0,300,0,0,0,0,1,'end_turn','',0,0,'','','1.0.60',1,1798581572.299,'main',0,0.0,4,0,'');
INSERT INTO "calls" VALUES('copilot:d2238d65-cf29-4243-b827-105770bd636e:claude-sonnet-4.5','8b5b9869-8db7-4adf-acab-d6a6fce055c1','side:totals',1798581572.299,0,'claude-sonnet-4.5',5000,0,15000,0,0,0,0,'end_turn','',0,0,'','','',0,1798581572.299,'main',0,0.0,4,0,'');
INSERT INTO "calls" VALUES('copilot:389e7133-587c-4eae-9d85-01852e228665','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586307.676,0,'claude-sonnet-4.5',0,93,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:01174260-e09c-4443-a158-7e3e65cb27ad:claude-sonnet-4.5','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','side:totals',1798586309.611,0,'claude-sonnet-4.5',443,0,4689,342,0,0,0,'end_turn','',0,0,'','','',0,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:b0fc2ff5-5851-4685-a5ce-546199f991f3','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586325.687,0,'claude-sonnet-4.5',0,76,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:5776e0a4-ab50-4c86-8809-2ead7b3ed902','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586326.96,0,'claude-sonnet-4.5',0,119,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:62ee8e1c-445a-40d9-9111-fe24059f82e3','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586330.561,0,'claude-sonnet-4.5',0,181,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:46d26bbc-d083-4a5e-afb8-029918dbdbc5','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','toolu_3x004_0',1798586331.474,0,'gpt-5.4',0,98,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:ec3e0208-d716-4739-a770-e01ebbcd5b29','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','toolu_3x004_0',1798586334.623,0,'gpt-5.4',0,76,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:0ba7ae3b-863f-4b58-a577-4ed306f062ae','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586337.88,0,'claude-sonnet-4.5',0,128,0,0,0,0,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:26c8a9ac-7bd2-4b6f-8b74-ca6cab5ffb72','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','side:compaction',1798586340.234,0,'claude-sonnet-4.5',1032,161,8372,0,0,9404,0,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:5c7394eb-d6f0-4d18-a4bb-462cc69d0222','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586346.089,0,'claude-sonnet-4.5',0,153,0,0,0,0,1,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:be51b260-d051-4198-984b-3ddc0b1bdac1','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586348.389,0,'claude-sonnet-4.5',0,115,0,0,0,0,1,'end_turn','',0,0,'','','1.0.78',1,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:b23fa32c-885d-47e8-b956-813b105499fa:claude-sonnet-4.5','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','side:totals',1798586352.257,0,'claude-sonnet-4.5',454,0,13998,783,0,0,0,'end_turn','',0,0,'','','',0,1798586352.257,'master',0,0.0,5,0,'');
INSERT INTO "calls" VALUES('copilot:1318fe4b-5063-4503-8af8-cbfc699fa013','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327702.281,0,'claude-sonnet-4.5',0,93,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:58bd35fa-ab35-442a-a013-39d5dd870269','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327702.901,0,'claude-sonnet-4.5',0,76,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:fb29700c-c3e8-4ee6-b55b-dc96179eb063','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327703.385,0,'claude-sonnet-4.5',0,119,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:0b759996-0be2-4eb2-be3c-d8e9e52a50ed','a90bc8ab-2223-4236-bee0-7cc345060843','toolu_3x003_0',1798327703.468,0,'claude-sonnet-4.5',0,181,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:196dd120-6841-4390-8dae-9ff3c06c7256','a90bc8ab-2223-4236-bee0-7cc345060843','toolu_3x003_0',1798327703.91,0,'claude-sonnet-4.5',0,98,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:5633ec40-8599-4d8b-ad1f-9b98d5f7e5bc','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327703.967,0,'claude-sonnet-4.5',0,76,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:d5faafd2-b714-4ae8-9e8c-dca13f0e7f6b:claude-sonnet-4.5','a90bc8ab-2223-4236-bee0-7cc345060843','side:totals',1798327704.097,0,'claude-sonnet-4.5',3529,0,35825,1453,0,0,0,'end_turn','',0,0,'','','',0,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:fa755d2d-e40b-441e-b1f7-e9acb163e3b1','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327706.343,0,'claude-sonnet-4.5',0,128,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:fcbd2ca0-7b1a-4df7-b7eb-a92f48656ade','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327706.892,0,'claude-sonnet-4.5',0,161,0,0,0,0,0,'end_turn','',0,0,'','','1.0.60',1,1798327707.162,'master',0,0.0,6,0,'');
INSERT INTO "calls" VALUES('copilot:5dc9c8b0-b1d5-4ec7-88aa-f501ec34ab8e:claude-sonnet-4.5','a90bc8ab-2223-4236-bee0-7cc345060843','side:totals',1798327707.162,0,'claude-sonnet-4.5',868,0,16114,693,0,0,0,'end_turn','',0,0,'','','',0,1798327707.162,'master',0,0.0,6,0,'');
CREATE TABLE calls_copies(
  id TEXT,
  session TEXT,
  thread TEXT,
  at REAL,
  rank INT,
  model TEXT,
  input INT,
  output INT,
  cache_read INT,
  cache_write INT,
  write_1h INT,
  context INT,
  epoch INT,
  stop TEXT,
  effort TEXT,
  fast INT,
  us_only INT,
  request_id TEXT,
  miss_reason TEXT,
  version TEXT,
  counts INT,
  horizon REAL,
  branch TEXT,
  searches INT,
  stated_usd REAL,
  log INT,
  tool_count INT,
  tools TEXT
);
CREATE TABLE former_calls(
  place INT,
  id TEXT,
  session TEXT,
  thread TEXT,
  at REAL,
  rank INT,
  model TEXT,
  input INT,
  output INT,
  cache_read INT,
  cache_write INT,
  write_1h INT,
  context INT,
  epoch INT,
  stop TEXT,
  effort TEXT,
  fast INT,
  us_only INT,
  request_id TEXT,
  miss_reason TEXT,
  version TEXT,
  counts INT,
  horizon REAL,
  branch TEXT,
  searches INT,
  stated_usd REAL,
  log INT,
  tool_count INT,
  tools TEXT
);
CREATE TABLE host_calls (
    id TEXT, host TEXT, session TEXT, at REAL, model_calls INTEGER, tool_calls INTEGER, input INTEGER, output INTEGER,
    cache_read INTEGER, cache_write INTEGER, estimated_calls INTEGER, unpriced_calls INTEGER, unfinished_calls INTEGER,
    dollars REAL, PRIMARY KEY (id, host)
);
CREATE TABLE host_sessions (
    host TEXT, id TEXT, provider TEXT, account TEXT, is_own INTEGER, mark TEXT, PRIMARY KEY (host, id)
) WITHOUT ROWID;
CREATE TABLE last_readings (
    session TEXT, minutes INTEGER, percent REAL, at REAL, PRIMARY KEY (session, minutes)
) WITHOUT ROWID;
CREATE TABLE log_sessions (log INTEGER, session TEXT, PRIMARY KEY (log, session)) WITHOUT ROWID;
INSERT INTO "log_sessions" VALUES(1,'ses_d3bdecdfaffeHQoxx66VW52Z7P');
INSERT INTO "log_sessions" VALUES(2,'f1ae070e-7dcb-485a-ae9d-67c292602e76');
INSERT INTO "log_sessions" VALUES(3,'2b013b4d-7018-457a-b944-b4b2a3250aff');
INSERT INTO "log_sessions" VALUES(4,'8b5b9869-8db7-4adf-acab-d6a6fce055c1');
INSERT INTO "log_sessions" VALUES(5,'607a3228-52a6-4d0c-a707-7f2f24c6d9a4');
INSERT INTO "log_sessions" VALUES(6,'a90bc8ab-2223-4236-bee0-7cc345060843');
CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, name TEXT, size INTEGER, mtime_ns INTEGER, inode INTEGER,
    position INTEGER, checksum INTEGER, state BLOB, skipped INTEGER, error TEXT,
    format TEXT NOT NULL DEFAULT '', parser INTEGER NOT NULL DEFAULT 0, fault_at INTEGER
);
INSERT INTO "logs" VALUES(1,'$HOME/.local/share/opencode/opencode.db','opencode.db',102400,1798587223885322226,1360558,102400,0,X'7B22636F727265637473223A66616C73652C22706172736572223A7B2273696E6365223A313739383538363835363939392E302C2270617274223A34332C22756E646F73223A7B7D2C226D616C666F726D6564223A5B5D2C226D657373616765223A31372C226F70656E223A5B5D7D7D',0,'some of its sessions are in the format of OpenCode 2, which this Pitboard does not know','opencode',1,NULL);
INSERT INTO "logs" VALUES(2,'$HOME/.gemini/tmp/orchard/chats/session-2026-12-20T10-00-f1ae070e.jsonl','session-2026-12-20T10-00-f1ae070e.jsonl',1035,1798586957800598054,1360564,1035,2052095598,X'7B226F7665726C6F6E67223A66616C73652C22706172736572223A7B2273657373696F6E223A2266316165303730652D376463622D343835612D616539642D363763323932363032653736222C22746872656164223A22222C226174223A313739383538313536382E3838352C2265706F6368223A302C227469746C6564223A747275652C22756E64657273746F6F64223A747275652C22636F6E74657874223A31303030302C2273746172745F636F6E74657874223A31303030307D7D',0,NULL,'gemini',1,NULL);
INSERT INTO "logs" VALUES(3,'$HOME/.gemini/tmp/orchard/chats/session-2026-04-12T10-00-2b013b4d.json','session-2026-04-12T10-00-2b013b4d.json',615,1798586957796784994,1360563,615,0,X'7B22636F727265637473223A66616C73652C22706172736572223A7B7D7D',0,NULL,'gemini',1,NULL);
INSERT INTO "logs" VALUES(4,'$HOME/.copilot/session-state/8b5b9869-8db7-4adf-acab-d6a6fce055c1/events.jsonl','events.jsonl',2556,1798586957785702180,1360559,2556,2506697948,X'7B226F7665726C6F6E67223A66616C73652C22706172736572223A7B2273657373696F6E223A2238623562393836392D386462372D346164662D616361622D643661366663653035356331222C226174223A313739383538313537322E3239392C22626567616E223A313739383538313535302E3239392C226163746976697479223A22636C6F736564222C226D6F64656C223A22636C617564652D736F6E6E65742D342E35222C22637764223A222F7372762F6F726368617264222C226272616E6368223A226D61696E222C2276657273696F6E223A22312E302E3630222C2265706F636873223A7B22223A317D2C2263616C6C73223A7B22736964653A636F6D70616374696F6E223A22636F70696C6F743A30313562366462392D383965322D343731632D393561662D666364653032376266663166222C22223A22636F70696C6F743A61306666636261322D366336662D346638332D383934342D346437343462646562366164227D2C226469616C6F6773223A7B7D2C2272756E223A7B22746F74616C73223A7B22636C617564652D736F6E6E65742D342E35223A5B322C31303030302C3630302C33303030302C305D7D7D2C22666F726D6174223A312C2266697273745F637764223A222F7372762F6F726368617264222C22756E64657273746F6F64223A747275652C227469746C6564223A747275652C22676F65735F6F6E223A66616C73652C2273746172745F636F6E74657874223A6E756C6C7D7D',0,NULL,'copilot',1,NULL);
INSERT INTO "logs" VALUES(5,'$HOME/.copilot/session-state/607a3228-52a6-4d0c-a707-7f2f24c6d9a4/events.jsonl','events.jsonl',15248,1798586922990592635,1360522,15248,2672555104,X'7B226F7665726C6F6E67223A66616C73652C22706172736572223A7B2273657373696F6E223A2236303761333232382D353261362D346430632D613730372D376632663234633664396134222C226174223A313739383538363335322E3235372C22626567616E223A313739383538363239342E3835362C226163746976697479223A22636C6F736564222C226D6F64656C223A22636C617564652D736F6E6E65742D342E35222C22637764223A222F686F6D652F757365722F70726F6A656374222C226272616E6368223A226D6173746572222C2276657273696F6E223A22312E302E3738222C2265706F636873223A7B22223A317D2C2263616C6C73223A7B22746F6F6C755F33783030345F30223A22636F70696C6F743A65633365303230382D643731362D343733392D613737302D653031656262636435623239222C22736964653A636F6D70616374696F6E223A22636F70696C6F743A32366338613961632D376264322D346236662D386237342D636136636162356666623732222C22223A22636F70696C6F743A62653531623236302D643035312D343139382D393834622D336464633062316264616331227D2C226469616C6F6773223A7B7D2C2272756E223A7B22746F74616C73223A7B22636C617564652D736F6E6E65742D342E35223A5B332C313438362C3336312C32323337302C3738335D7D7D2C22666F726D6174223A312C2266697273745F637764223A222F686F6D652F757365722F70726F6A656374222C22756E64657273746F6F64223A747275652C227469746C6564223A747275652C22676F65735F6F6E223A66616C73652C2273746172745F636F6E74657874223A6E756C6C7D7D',0,NULL,'copilot',1,NULL);
INSERT INTO "logs" VALUES(6,'$HOME/.copilot/session-state/a90bc8ab-2223-4236-bee0-7cc345060843/events.jsonl','events.jsonl',16639,1798585304571346410,1360520,16639,1619234546,X'7B226F7665726C6F6E67223A66616C73652C22706172736572223A7B2273657373696F6E223A2261393062633861622D323232332D343233362D626565302D376363333435303630383433222C226174223A313739383332373730372E3136322C22626567616E223A313739383332373730312E3537392C226163746976697479223A22636C6F736564222C226D6F64656C223A22636C617564652D736F6E6E65742D342E35222C22637764223A222F686F6D652F757365722F70726F6A656374222C226272616E6368223A226D6173746572222C2276657273696F6E223A22312E302E3630222C2265706F636873223A7B7D2C2263616C6C73223A7B22746F6F6C755F33783030335F30223A22636F70696C6F743A31393664643132302D363834312D343339302D386461652D396666336330366337323536222C22223A22636F70696C6F743A66636264326361302D376231612D346466372D623765622D613932663438363536616465227D2C226469616C6F6773223A7B7D2C2272756E223A7B22746F74616C73223A7B22636C617564652D736F6E6E65742D342E35223A5B322C3836382C3238392C31363131342C3639335D7D7D2C22666F726D6174223A312C2266697273745F637764223A222F686F6D652F757365722F70726F6A656374222C22756E64657273746F6F64223A747275652C227469746C6564223A747275652C22676F65735F6F6E223A66616C73652C2273746172745F636F6E74657874223A6E756C6C7D7D',0,NULL,'copilot',1,NULL);
CREATE TABLE marks (
    id TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, rank INTEGER, kind TEXT, detail TEXT, size INTEGER,
    horizon REAL
, log INTEGER NOT NULL DEFAULT 0);
INSERT INTO "marks" VALUES('opencode:msg_2c4213220001sngrCqtYyB0pBC:prompt','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586839.584,0,'prompt','',51,1.79858722388532233241e+09,1);
INSERT INTO "marks" VALUES('opencode:msg_2c4213e54001FseNP3g11PriiZ:prompt','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586842.708,0,'prompt','',29,1.79858722388532233241e+09,1);
INSERT INTO "marks" VALUES('opencode:msg_2c4214c87001dlFP9lyuvdB1iI:prompt','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586846.343,0,'prompt','',16,1.79858722388532233241e+09,1);
INSERT INTO "marks" VALUES('opencode:msg_2c421756f0015Hmgp2ggJI2izu:compaction','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586856.815,0,'compaction','manual',12991,1.79858722388532233241e+09,1);
INSERT INTO "marks" VALUES('gemini:ff3e2073-487a-4e5d-b2f6-f764b264a91d:prompt','f1ae070e-7dcb-485a-ae9d-67c292602e76','',1798581562.885,0,'prompt','',16,1798581568.885,2);
INSERT INTO "marks" VALUES('gemini:40c3d8eb-42cd-4084-9f94-5c11f398b5bc:prompt','2b013b4d-7018-457a-b944-b4b2a3250aff','',1798581558.039,0,'prompt','',16,1.7985869577967848778e+09,3);
INSERT INTO "marks" VALUES('copilot:0676996b-203f-4a8d-8336-65744509c279','8b5b9869-8db7-4adf-acab-d6a6fce055c1','',1798581554.299,0,'prompt','',25,1798581572.299,4);
INSERT INTO "marks" VALUES('copilot:015b6db9-89e2-471c-95af-fcde027bff1f','8b5b9869-8db7-4adf-acab-d6a6fce055c1','',1798581562.299,0,'compaction','manual',0,1798581572.299,4);
INSERT INTO "marks" VALUES('copilot:04621b58-eb1e-4984-af73-a9941db5307c','8b5b9869-8db7-4adf-acab-d6a6fce055c1','',1798581564.299,0,'prompt','',25,1798581572.299,4);
INSERT INTO "marks" VALUES('copilot:e9cc19c3-fe15-471b-91f2-4a467f8afd8e','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586305.232,0,'prompt','',14,1798586352.257,5);
INSERT INTO "marks" VALUES('copilot:0797c002-279e-4593-a528-044853e23221','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586324.487,0,'prompt','',49,1798586352.257,5);
INSERT INTO "marks" VALUES('copilot:26c8a9ac-7bd2-4b6f-8b74-ca6cab5ffb72','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586340.234,0,'compaction','manual',992,1798586352.257,5);
INSERT INTO "marks" VALUES('copilot:2c37d721-7d65-4172-84f4-3c8ea06b7eb9','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586345.366,0,'prompt','',31,1798586352.257,5);
INSERT INTO "marks" VALUES('copilot:0a5acc12-7a3b-4192-bf84-56e76313a135','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327701.918,0,'prompt','',24,1798327707.162,6);
INSERT INTO "marks" VALUES('copilot:51d4bbfb-d329-47a2-ac0a-b6e414c94157','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327706.081,0,'prompt','',17,1798327707.162,6);
CREATE TABLE marks_copies(
  id TEXT,
  session TEXT,
  thread TEXT,
  at REAL,
  rank INT,
  kind TEXT,
  detail TEXT,
  size INT,
  horizon REAL,
  log INT
);
CREATE TABLE readings (
    minutes INTEGER, resets_at REAL, percent REAL, at REAL, agent TEXT, root TEXT, confirmed_at REAL,
    PRIMARY KEY (resets_at, minutes, percent, agent, root)
) WITHOUT ROWID;
CREATE TABLE reused_ids (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE "rotations" (
    old TEXT, new TEXT, at REAL, cause TEXT, handoff TEXT, name TEXT, PRIMARY KEY (new, at)
) WITHOUT ROWID;
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, path TEXT, cwd TEXT, title TEXT, title_rank INTEGER, started REAL, last_at REAL,
    activity TEXT, epoch INTEGER, start_context INTEGER, window INTEGER, effort TEXT, cache_ttl INTEGER,
    agent TEXT, root TEXT, format TEXT, revision INTEGER NOT NULL DEFAULT 0
, rewrites INTEGER NOT NULL DEFAULT 0, branch TEXT, host TEXT, path_at REAL, summed TEXT);
INSERT INTO "sessions" VALUES('ses_d3bdecdfaffeHQoxx66VW52Z7P','$HOME/.local/share/opencode/opencode.db#ses_d3bdecdfaffeHQoxx66VW52Z7P','/home/user/project','Tidy the notes',2,1798586839.557,1798586856.974,'idle',1,5502,NULL,NULL,NULL,'opencode','$HOME/.local/share/opencode','opencode',2,0,NULL,NULL,1798586856.974,NULL);
INSERT INTO "sessions" VALUES('f1ae070e-7dcb-485a-ae9d-67c292602e76','$HOME/.gemini/tmp/orchard/chats/session-2026-12-20T10-00-f1ae070e.jsonl','/srv/orchard','Weigh the plums.',1,1798581562.885,1798581568.885,'idle',0,10000,1048576,NULL,NULL,'gemini','$HOME/.gemini','gemini',1,0,NULL,NULL,1798581568.885,'1 100000 200000 272000');
INSERT INTO "sessions" VALUES('2b013b4d-7018-457a-b944-b4b2a3250aff','$HOME/.gemini/tmp/orchard/chats/session-2026-04-12T10-00-2b013b4d.json','/srv/orchard','Weigh the plums.',1,1798581558.039,1798581560.039,'idle',0,10000,1048576,NULL,NULL,'gemini','$HOME/.gemini','gemini',1,0,NULL,NULL,1798581560.039,'1 100000 200000 272000');
INSERT INTO "sessions" VALUES('8b5b9869-8db7-4adf-acab-d6a6fce055c1','$HOME/.copilot/session-state/8b5b9869-8db7-4adf-acab-d6a6fce055c1/events.jsonl','/srv/orchard','Sort the pears by weight.',1,1798581552.299,1798581572.299,'closed',1,NULL,NULL,NULL,NULL,'copilot','$HOME/.copilot','copilot',1,0,'main',NULL,1798581572.299,'1 100000 200000 272000');
INSERT INTO "sessions" VALUES('607a3228-52a6-4d0c-a707-7f2f24c6d9a4','$HOME/.copilot/session-state/607a3228-52a6-4d0c-a707-7f2f24c6d9a4/events.jsonl','/home/user/project','JOB-again One.',2,1798586295.027,1798586352.257,'closed',1,NULL,NULL,NULL,NULL,'copilot','$HOME/.copilot','copilot',2,1,'master',NULL,1798586352.257,'2 100000 200000 272000');
INSERT INTO "sessions" VALUES('a90bc8ab-2223-4236-bee0-7cc345060843','$HOME/.copilot/session-state/a90bc8ab-2223-4236-bee0-7cc345060843/events.jsonl','/home/user/project','JOB-main Tidy the notes.',2,1798327701.647,1798327707.162,'closed',0,NULL,NULL,NULL,NULL,'copilot','$HOME/.copilot','copilot',1,0,'master',NULL,1798327707.162,'1 100000 200000 272000');
CREATE TABLE subagents (
    session TEXT, id TEXT, path TEXT, type TEXT, description TEXT, launched_by TEXT, last_at REAL, finished INTEGER,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;
INSERT INTO "subagents" VALUES('607a3228-52a6-4d0c-a707-7f2f24c6d9a4','toolu_3x004_0',NULL,'general-purpose','[trimmed]','copilot:toolu_3x004_0',1798586335.809,1);
INSERT INTO "subagents" VALUES('a90bc8ab-2223-4236-bee0-7cc345060843','toolu_3x003_0',NULL,'general-purpose','Full-capability agent running in a subprocess. Use for complex multi-step tasks requiring the compl…','copilot:toolu_3x003_0',1798327703.932,1);
INSERT INTO "subagents" VALUES('ses_d3bdecdfaffeHQoxx66VW52Z7P','ses_d3bdeca32ffeI5GQ9GlsEvXyj2','$HOME/.local/share/opencode/opencode.db#ses_d3bdeca32ffeI5GQ9GlsEvXyj2','general','Count lines','prt_2c42135ec001ReR73sHdnKPnbE',1798586840.818,1);
CREATE TABLE sums (
    session TEXT, at INTEGER, model TEXT, calls INTEGER, entries INTEGER, unfinished INTEGER, tool_count INTEGER,
    stated_usd REAL, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, write_1h INTEGER,
    context INTEGER, fast INTEGER, us_only INTEGER, searches INTEGER
);
INSERT INTO "sums" VALUES('f1ae070e-7dcb-485a-ae9d-67c292602e76',1798580700,'gemini-2.5-pro',2,2,0,0,0.0,8000,500,12000,0,0,10000,0,0,0);
INSERT INTO "sums" VALUES('2b013b4d-7018-457a-b944-b4b2a3250aff',1798580700,'gemini-2.5-pro',1,1,0,0,0.0,4000,250,6000,0,0,10000,0,0,0);
INSERT INTO "sums" VALUES('8b5b9869-8db7-4adf-acab-d6a6fce055c1',1798580700,'claude-sonnet-4.5',3,4,0,0,0.0,10000,900,30000,0,0,20000,0,0,0);
INSERT INTO "sums" VALUES('607a3228-52a6-4d0c-a707-7f2f24c6d9a4',1798586100,'claude-sonnet-4.5',8,10,0,0,0.0,1929,1026,27059,1125,0,9404,0,0,0);
INSERT INTO "sums" VALUES('607a3228-52a6-4d0c-a707-7f2f24c6d9a4',1798586100,'gpt-5.4',2,2,0,0,0.0,0,174,0,0,0,0,0,0,0);
INSERT INTO "sums" VALUES('607a3228-52a6-4d0c-a707-7f2f24c6d9a4',1798586100,'claude-sonnet-4.5',0,0,0,2,0.0,0,0,0,0,0,0,0,0,0);
INSERT INTO "sums" VALUES('607a3228-52a6-4d0c-a707-7f2f24c6d9a4',1798586100,'gpt-5.4',0,0,0,1,0.0,0,0,0,0,0,0,0,0,0);
INSERT INTO "sums" VALUES('a90bc8ab-2223-4236-bee0-7cc345060843',1798326900,'claude-sonnet-4.5',8,10,0,0,0.0,4397,932,51939,2146,0,0,0,0,0);
INSERT INTO "sums" VALUES('a90bc8ab-2223-4236-bee0-7cc345060843',1798326900,'claude-sonnet-4.5',0,0,0,5,0.0,0,0,0,0,0,0,0,0,0);
CREATE TABLE tags (session TEXT, name TEXT, value TEXT, at REAL, PRIMARY KEY (name, session)) WITHOUT ROWID;
CREATE TABLE tools (
    id TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, rank INTEGER, model TEXT, call TEXT, name TEXT,
    kind TEXT, target TEXT, digest INTEGER, position INTEGER, result_size INTEGER, failed INTEGER, horizon REAL
, log INTEGER NOT NULL DEFAULT 0);
INSERT INTO "tools" VALUES('prt_2c42133100016kYTqK2d0E3Pg0','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586839.636,0,'claude-sonnet-4-5','opencode:msg_2c4213254001qq4jni8GvtO4Kn','read','read','/home/user/project/notes.txt',94921354024,0,78,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c42134a9001YhDGW5NymDW5rK','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586840.174,0,'claude-sonnet-4-5','opencode:msg_2c421346e001HWHRRIICnEnqfy','bash','shell','',5395781330,0,10,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c42134af001OJscf6kufGyaQ7','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586840.174,0,'claude-sonnet-4-5','opencode:msg_2c421346e001HWHRRIICnEnqfy','bash','check','',58881542635,0,597,1,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c42135ec001ReR73sHdnKPnbE','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586840.505,0,'claude-sonnet-4-5','opencode:msg_2c42135b8001rJ7AnKtUNALB3D','task','agent','general',212158225298,0,87,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c4213f23001lea9gallgqVDBh','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586842.776,0,'chat-model','opencode:msg_2c4213e980015U0V4b9aU9QoqY','bash','shell','',5395781330,0,10,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c42133d30010DiV9RzFrx9yrT','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586839.946,0,'claude-sonnet-4-5','opencode:msg_2c421338a001WMqoLQrBNaxrlP','edit','edit','/home/user/project/notes.txt',560841303865413745,0,26,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c4214d480014y8M98i8aLYaRM','ses_d3bdecdfaffeHQoxx66VW52Z7P','',1798586846.441,0,'chat-model','opencode:msg_2c4214ce9001sQemG9tsU9JeqI','bash','shell','',5395781330,0,10,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('prt_2c4213637001nBW83Lh3S7azbH','ses_d3bdecdfaffeHQoxx66VW52Z7P','ses_d3bdeca32ffeI5GQ9GlsEvXyj2',1798586840.565,0,'claude-sonnet-4-5','opencode:msg_2c42135f5001ljZzKApfzRhU3A','bash','shell','',33736666330,0,12,0,1.79858722388532233241e+09,1);
INSERT INTO "tools" VALUES('copilot:toolu_3x002_0','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327702.901,0,'claude-sonnet-4.5','copilot:b0fc2ff5-5851-4685-a5ce-546199f991f3','edit','edit','/home/user/project/notes.txt',560841303865413745,4133,55,0,1798327707.162,6);
INSERT INTO "tools" VALUES('copilot:toolu_3x003_0','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327703.385,0,'claude-sonnet-4.5','copilot:5776e0a4-ab50-4c86-8809-2ead7b3ed902','bash','shell','',5395781330,6311,49,0,1798327707.162,6);
INSERT INTO "tools" VALUES('copilot:toolu_3x003_1','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586326.964,0,'claude-sonnet-4.5','copilot:5776e0a4-ab50-4c86-8809-2ead7b3ed902','bash','check','',58881542635,5277,636,1,1798586352.257,5);
INSERT INTO "tools" VALUES('copilot:toolu_3x004_0','a90bc8ab-2223-4236-bee0-7cc345060843','toolu_3x003_0',1798327703.468,0,'claude-sonnet-4.5','copilot:62ee8e1c-445a-40d9-9111-fe24059f82e3','task','agent','general-purpose',293927743909,7838,10,0,1798327707.162,6);
INSERT INTO "tools" VALUES('copilot:toolu_3x005_0','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','toolu_3x004_0',1798586331.477,0,'gpt-5.4','copilot:46d26bbc-d083-4a5e-afb8-029918dbdbc5','bash','shell','',33736666330,9108,51,0,1798586352.257,5);
INSERT INTO "tools" VALUES('copilot:toolu_3x009_0','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586346.093,0,'claude-sonnet-4.5','copilot:5c7394eb-d6f0-4d18-a4bb-462cc69d0222','bash','shell','',5395781330,13177,49,0,1798586352.257,5);
INSERT INTO "tools" VALUES('copilot:toolu_3x001_0','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327702.282,0,'claude-sonnet-4.5','copilot:1318fe4b-5063-4503-8af8-cbfc699fa013','bash','shell','',5395781330,2040,49,0,1798327707.162,6);
INSERT INTO "tools" VALUES('copilot:toolu_3x007_0','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327706.343,0,'claude-sonnet-4.5','copilot:fa755d2d-e40b-441e-b1f7-e9acb163e3b1','bash','shell','',5395781330,13864,49,0,1798327707.162,6);
CREATE TABLE tools_copies(
  id TEXT,
  session TEXT,
  thread TEXT,
  at REAL,
  rank INT,
  model TEXT,
  call TEXT,
  name TEXT,
  kind TEXT,
  target TEXT,
  digest INT,
  position INT,
  result_size INT,
  failed INT,
  horizon REAL,
  log INT
);
INSERT INTO "tools_copies" VALUES('copilot:toolu_3x002_0','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586325.689,0,'claude-sonnet-4.5','copilot:b0fc2ff5-5851-4685-a5ce-546199f991f3','edit','edit','/home/user/project/notes.txt',560841303865413745,3437,55,0,1798586352.257,5);
INSERT INTO "tools_copies" VALUES('copilot:toolu_3x003_0','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586326.963,0,'claude-sonnet-4.5','copilot:5776e0a4-ab50-4c86-8809-2ead7b3ed902','bash','shell','',5395781330,4932,49,0,1798586352.257,5);
INSERT INTO "tools_copies" VALUES('copilot:toolu_3x004_0','607a3228-52a6-4d0c-a707-7f2f24c6d9a4','',1798586330.562,0,'claude-sonnet-4.5','copilot:62ee8e1c-445a-40d9-9111-fe24059f82e3','task','agent','general-purpose',293927743909,7673,10,0,1798586352.257,5);
INSERT INTO "tools_copies" VALUES('copilot:toolu_3x002_0','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327702.901,0,'claude-sonnet-4.5','copilot:58bd35fa-ab35-442a-a013-39d5dd870269','bash','shell','',11472300080,4133,40,1,1798327707.162,6);
INSERT INTO "tools_copies" VALUES('copilot:toolu_3x003_0','a90bc8ab-2223-4236-bee0-7cc345060843','',1798327703.385,0,'claude-sonnet-4.5','copilot:fb29700c-c3e8-4ee6-b55b-dc96179eb063','task','agent','general-purpose',293927743909,6311,10,0,1798327707.162,6);
INSERT INTO "tools_copies" VALUES('copilot:toolu_3x004_0','a90bc8ab-2223-4236-bee0-7cc345060843','toolu_3x003_0',1798327703.468,0,'claude-sonnet-4.5','copilot:0b759996-0be2-4eb2-be3c-d8e9e52a50ed','bash','shell','',5395781330,7838,49,0,1798327707.162,6);
CREATE TABLE totals (
    id TEXT, model TEXT, session TEXT, at REAL, since REAL, until REAL, follows INTEGER, calls TEXT,
    main_output INTEGER, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, write_1h INTEGER, searches INTEGER NOT NULL DEFAULT 0, log INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, id, model)
);
CREATE TABLE waiting_telemetry(
  id TEXT,
  session TEXT,
  thread TEXT,
  at REAL,
  rank INT,
  model TEXT,
  input INT,
  output INT,
  cache_read INT,
  cache_write INT,
  write_1h INT,
  context INT,
  epoch INT,
  stop TEXT,
  effort TEXT,
  fast INT,
  us_only INT,
  request_id TEXT,
  miss_reason TEXT,
  version TEXT,
  counts INT,
  horizon REAL,
  branch TEXT,
  searches INT,
  stated_usd REAL,
  log INT,
  tool_count INT,
  tools TEXT
);
CREATE INDEX sessions_by_time ON sessions (last_at);
CREATE INDEX calls_by_session ON calls (session, at);
CREATE INDEX calls_after_compaction ON calls (session, epoch) WHERE epoch != 0;
CREATE INDEX tools_by_session ON tools (session, at);
CREATE INDEX marks_by_session ON marks (session, at);
CREATE INDEX limits_by_time ON marks (at) WHERE kind = 'limit';
CREATE INDEX logs_by_name ON logs (name);
CREATE INDEX logs_with_faults ON logs (skipped, error) WHERE skipped OR error NOT NULL;
CREATE VIEW files AS SELECT path, size, mtime_ns, inode, position, checksum, state, skipped, error FROM logs;
CREATE INDEX sums_by_session ON sums (session);
CREATE VIEW all_tools AS
    SELECT id, session, thread, at, call, name, kind, target, digest, position, result_size, failed, rowid AS place
    FROM tools
    UNION ALL
    SELECT json_extract(value, '$[0]'), session, thread, at, calls.id, json_extract(value, '$[1]'),
           json_extract(value, '$[2]'), json_extract(value, '$[3]'), json_extract(value, '$[4]'),
           json_extract(value, '$[5]'), json_extract(value, '$[6]'), json_extract(value, '$[7]'),
           calls.rowid * 1024 + key
    FROM calls, json_each(nullif(calls.tools, '')) WHERE tool_count;
CREATE UNIQUE INDEX calls_copies_by_id ON calls_copies (id, log);
CREATE UNIQUE INDEX tools_copies_by_id ON tools_copies (id, log);
CREATE UNIQUE INDEX marks_copies_by_id ON marks_copies (id, log);
CREATE INDEX calls_copies_by_log ON calls_copies (log, session);
CREATE INDEX tools_copies_by_log ON tools_copies (log, session);
CREATE INDEX marks_copies_by_log ON marks_copies (log, session);
CREATE INDEX rotations_by_old ON rotations (old);
CREATE INDEX host_calls_by_session ON host_calls (host, session, at);
CREATE INDEX host_calls_by_time ON host_calls (at);
CREATE TRIGGER call_amended BEFORE UPDATE ON calls BEGIN
    INSERT INTO former_calls SELECT rowid, * FROM calls WHERE rowid = old.rowid; END;
CREATE TRIGGER call_removed BEFORE DELETE ON calls BEGIN
    INSERT INTO former_calls SELECT rowid, * FROM calls WHERE rowid = old.rowid; END;
CREATE TRIGGER former_calls_trimmed AFTER INSERT ON former_calls WHEN new.rowid % 500 = 0 BEGIN
    DELETE FROM former_calls WHERE rowid < new.rowid - 4000; END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('logs',6);
COMMIT;
