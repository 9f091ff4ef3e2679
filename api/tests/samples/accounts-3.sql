-- accounts.db in format 3: format 2 upgraded, with a reason and a rollback added.
BEGIN TRANSACTION;
CREATE TABLE audit (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, actor TEXT NOT NULL,
        address TEXT, action TEXT NOT NULL, status INTEGER NOT NULL, detail TEXT, count INTEGER NOT NULL DEFAULT 1, last_time REAL, reason TEXT, dry_run INTEGER NOT NULL DEFAULT 0);
INSERT INTO "audit" VALUES(1,1.79887851445593070984e+09,'token root','192.0.2.9','POST /api/v1/users',201,'User ''ada'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(2,1.7988785147075557709e+09,'user ada','192.0.2.9','POST /api/v1/login',200,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(3,1.79887851491541838648e+09,'token root','192.0.2.9','POST /api/v1/users',201,'User ''gone'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(4,1.79887851514082121847e+09,'user gone','192.0.2.9','POST /api/v1/login',200,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(5,1.79887851532341074946e+09,'token root','192.0.2.9','POST /api/v1/users',201,'User ''demoted'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(6,1.79887851555517339703e+09,'user demoted','192.0.2.9','POST /api/v1/login',200,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(7,1.79887851580757546429e+09,'token root','192.0.2.9','POST /api/v1/users',201,'User ''again'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(8,1.79887851606558799751e+09,'user again','192.0.2.9','POST /api/v1/login',200,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(9,1.79887851608128046987e+09,'token root','192.0.2.9','POST /api/v1/tokens/export',201,'Token 2, ''root-child'', viewer',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(10,1.79887851609038925174e+09,'user ada','192.0.2.9','POST /api/v1/tokens/export',201,'Token 3, ''ada'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(11,1.79887851609992837904e+09,'token ada','192.0.2.9','POST /api/v1/tokens/export',201,'Token 4, ''ada-child'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(12,1.79887851611119675633e+09,'user gone','192.0.2.9','POST /api/v1/tokens/export',201,'Token 5, ''gone'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(13,1.79887851613030695912e+09,'token gone','192.0.2.9','POST /api/v1/tokens/export',201,'Token 6, ''gone-child'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(14,1798878516.14666,'token gone-child','192.0.2.9','POST /api/v1/tokens/export',201,'Token 7, ''gone-grandchild'', viewer',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(15,1.79887851615998959546e+09,'user demoted','192.0.2.9','POST /api/v1/tokens/export',201,'Token 8, ''demoted'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(16,1.79887851617384386063e+09,'token demoted','192.0.2.9','POST /api/v1/tokens/export',201,'Token 9, ''demoted-child'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(17,1.7988785161801860333e+09,'user demoted','192.0.2.9','POST /api/v1/tokens/export',201,'Token 10, ''demoted-viewer'', viewer',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(18,1.79887851618772172932e+09,'user again','192.0.2.9','POST /api/v1/tokens/export',201,'Token 11, ''again-old'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(19,1.79887851619663953778e+09,'user gone','192.0.2.9','POST /api/v1/tokens/export',201,'Token 12, ''ci'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(20,1.79887851620373582844e+09,'token ci','192.0.2.9','POST /api/v1/tokens/export',201,'Token 13, ''old-ci-child'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(21,1.79887851621498441696e+09,'token root','192.0.2.9','DELETE /api/v1/tokens/12',204,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(22,1.79887851622524809836e+09,'user ada','192.0.2.9','POST /api/v1/tokens/export',201,'Token 14, ''ci'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(23,1.79887851623197579384e+09,'token ci','192.0.2.9','POST /api/v1/tokens/export',201,'Token 15, ''new-ci-child'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(24,1.79887851643587327e+09,'token root','192.0.2.9','POST /api/v1/users',201,'User ''Zoë/ops'', viewer',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(25,1.79887851665122246742e+09,'user Zoë/ops','192.0.2.9','POST /api/v1/login',200,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(26,1.79887851666403055187e+09,'token root','192.0.2.9','DELETE /api/v1/users/gone',204,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(27,1.79887851667508673675e+09,'token root','192.0.2.9','DELETE /api/v1/users/again',204,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(28,1.79887851669109797474e+09,'token root','192.0.2.9','DELETE /api/v1/users/Zo%C3%AB%2Fops',204,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(29,1.79887851670708727837e+09,'token root','192.0.2.9','PATCH /api/v1/users/demoted',200,'Role operator',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(30,1.7988785169211978912e+09,'token root','192.0.2.9','POST /api/v1/users',201,'User ''again'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(31,1.79887851713308382032e+09,'user again','192.0.2.9','POST /api/v1/login',200,NULL,1,NULL,NULL,0);
INSERT INTO "audit" VALUES(32,1.79887851715143728256e+09,'user again','192.0.2.9','POST /api/v1/tokens/export',201,'Token 16, ''again-new'', admin',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(33,1.79887955420209026333e+09,'console root',NULL,'upgrade',200,'Revoked token 5, ''gone'', since ''gone'' was deleted',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(34,1.79887955420217156409e+09,'console root',NULL,'upgrade',200,'Revoked token 6, ''gone-child'', since ''gone'' was deleted',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(35,1.7988795542021956444e+09,'console root',NULL,'upgrade',200,'Revoked token 7, ''gone-grandchild'', since ''gone'' was deleted',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(36,1.79887955420222091671e+09,'console root',NULL,'upgrade',200,'Lowered token 8, ''demoted'', to operator, the role of ''demoted''',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(37,1798879554.20224,'console root',NULL,'upgrade',200,'Lowered token 9, ''demoted-child'', to operator, the role of ''demoted''',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(38,1.79887955420226263998e+09,'console root',NULL,'upgrade',200,'Revoked token 11, ''again-old'', since ''again'' was deleted',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(39,1.79887955420228338237e+09,'console root',NULL,'upgrade',200,'Revoked token 13, ''old-ci-child'', since ''gone'' was deleted',1,NULL,NULL,0);
INSERT INTO "audit" VALUES(40,1.79887955422641158107e+09,'token root-child','192.0.2.9','POST /api/v1/backup',403,NULL,2,1.79887955422965240478e+09,NULL,0);
INSERT INTO "audit" VALUES(41,1.79889781441135239601e+09,'user ada','192.0.2.9','DELETE /api/v1/users/who',404,NULL,1,NULL,'There is no user ''who''.',1);
INSERT INTO "audit" VALUES(42,1798878600.0,'Penstock',NULL,'revision',200,'Revision 3: Rolled back to revision 1, as revision 2 was not confirmed',1,NULL,NULL,0);
CREATE TABLE audit_progress (revision INTEGER);
INSERT INTO "audit_progress" VALUES(3);
CREATE TABLE deleted_users (name TEXT PRIMARY KEY);
INSERT INTO "deleted_users" VALUES('Zoë/ops');
INSERT INTO "deleted_users" VALUES('again');
INSERT INTO "deleted_users" VALUES('gone');
CREATE TABLE sessions (digest TEXT PRIMARY KEY, user TEXT NOT NULL, expires REAL NOT NULL);
INSERT INTO "sessions" VALUES('9096c4e056a45c6eae579f443a0e5f6508cd48a1ed65ae88c56891d82133208b','ada',1.79892171470000481608e+09);
INSERT INTO "sessions" VALUES('1d31e82259943f53bcd503d14d0351b7355a43ec0820f28673395cd326e025f4','demoted',1.79892171554584622385e+09);
INSERT INTO "sessions" VALUES('965b52c767c25b6063d3a8297015b6b9e6ded197ebb662e186164a093156c190','again',1.79892171712667107586e+09);
CREATE TABLE tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        role TEXT NOT NULL, created REAL NOT NULL, created_by TEXT NOT NULL,
        revoked INTEGER NOT NULL DEFAULT 0, owner TEXT, expires REAL);
INSERT INTO "tokens" VALUES(1,'35e4313bed45581ee070761fbdbcb92cd24611b67bbe49ebb84099986e79790b','root','admin',1.79887851420776915547e+09,'console root',0,NULL,NULL);
INSERT INTO "tokens" VALUES(2,'494defc96fcdc595ebee13495ec396ae20c7338eb57f2e44da1b36d7d6b69017','root-child','viewer',1.79887851607959961888e+09,'token root',0,NULL,NULL);
INSERT INTO "tokens" VALUES(3,'0dcb019a772e8a3f6245c6373bb2af00fb6d1e5ff4a1c7bef16f13b7c62925b7','ada','admin',1.79887851608445835114e+09,'user ada',0,'ada',4294967296.0);
INSERT INTO "tokens" VALUES(4,'3093f4341aa45933b72ce6dd78672776d5eb509e7c8bae1f1cf5e620b4b1cf25','ada-child','admin',1.79887851609777283667e+09,'token ada',0,'ada',NULL);
INSERT INTO "tokens" VALUES(5,'8bc34d23dc980f1c9139511cd19368f84d2f2e8e921b4a1bc50b2a0882dfae0d','gone','admin',1.79887851610388803478e+09,'user gone',1,'gone',NULL);
INSERT INTO "tokens" VALUES(6,'38941fc83baab1612c1c082dfb5d8ee9ba4b14cce5607ff15a9b88add69f44ad','gone-child','admin',1.79887851612439560893e+09,'token gone',1,'gone',NULL);
INSERT INTO "tokens" VALUES(7,'1a325f773b77bb500f3a805bdcc4f71069f7b73717862a73920fe1bb44bfa831','gone-grandchild','viewer',1.79887851614325737946e+09,'token gone-child',1,'gone',NULL);
INSERT INTO "tokens" VALUES(8,'4245f06063fb5ecd5329700b2b41d3061667534f32c9b80e9b7257aa610fddc9','demoted','operator',1.79887851615499758722e+09,'user demoted',0,'demoted',NULL);
INSERT INTO "tokens" VALUES(9,'993b86c5ce384ff74b944bb53748d74ebb24bbd3cc91bb12df9030403ab746db','demoted-child','operator',1.79887851617210412025e+09,'token demoted',0,'demoted',NULL);
INSERT INTO "tokens" VALUES(10,'46069cdea8b2ce99badae1eeffa4de9480280e133253f9cf9c19d32180f24f58','demoted-viewer','viewer',1.79887851617875814437e+09,'user demoted',0,'demoted',NULL);
INSERT INTO "tokens" VALUES(11,'684cb709aaf35697882b93a3e82c52e854fbd6fb66f9080c0ec78914a9b3fed8','again-old','admin',1.79887851618585753446e+09,'user again',1,'again',NULL);
INSERT INTO "tokens" VALUES(12,'41f0824f28a2156ad0b964e6b594a2b5a892ea92e7115916a29af2bd62249bb2','ci','admin',1.79887851619500780103e+09,'user gone',1,'gone',NULL);
INSERT INTO "tokens" VALUES(13,'9dd903cb8e574d7d7b0fb56dd8d28d6ffbafb445f3e27ecead47ce2c39bc372c','old-ci-child','admin',1.79887851619980692861e+09,'token ci',1,'gone',NULL);
INSERT INTO "tokens" VALUES(14,'5be3723551273bf48b56fefaacbaaf2f234696e12b3791e5f2938f26df4f7d64','ci','admin',1.7988785162211382389e+09,'user ada',0,'ada',NULL);
INSERT INTO "tokens" VALUES(15,'e7eeed3482a640db3a90c2a116122a10cc1947fc570f513de27054f9aaa8adee','new-ci-child','admin',1.79887851623011279103e+09,'token ci',0,'ada',NULL);
INSERT INTO "tokens" VALUES(16,'bafacaf7f43c728f5ff4767e53dfb652da566c1b3aa3790d3df10ef3aca7d8ee','again-new','admin',1798878517.14337,'user again',0,'again',NULL);
CREATE TABLE users (
        name TEXT PRIMARY KEY, role TEXT NOT NULL, password_hash TEXT NOT NULL,
        created REAL NOT NULL);
INSERT INTO "users" VALUES('ada','admin','$argon2id$v=19$m=65536,t=3,p=4$5OpFpKjVj6omgjDZbFlfaA$Bl/pUogCo0AxVp95oLVi4pZXbXTIsJ5dfPPwoqFjxok',1.79887851444832944872e+09);
INSERT INTO "users" VALUES('demoted','operator','$argon2id$v=19$m=65536,t=3,p=4$Iitr/S/HlnMhYKrJ4Yqkow$+ZN+ugaB0oRu4WppTquQxKv5jG8SeybRay1mYp1dwjc',1.79887851531099915501e+09);
INSERT INTO "users" VALUES('again','admin','$argon2id$v=19$m=65536,t=3,p=4$9sPzPm7LBDz7MswzK9+TuQ$f7LeuN5CRR8SZvXsYLqyzuge/6hufXJjj5IoSI2Bbis',1.79887851691402840615e+09);
CREATE INDEX audit_by_actor ON audit (actor, (status / 100 = 4))
        ;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tokens',16);
INSERT INTO "sqlite_sequence" VALUES('audit',42);
COMMIT;
PRAGMA user_version=3;
